-- A cutape trace. Scripts should use the views at the end, which keep their columns in every release.
-- Times are nanoseconds since 1970. Ids are hashes or random, so two traces merge without renumbering.
-- The format only gains tables, so running this on an older trace brings it up to date.

PRAGMA application_id = 1668633712;  -- "cuTp"
PRAGMA user_version = 2;             -- the format version

CREATE TABLE IF NOT EXISTS run (
  -- One `cutape record`. Under a launcher, the ranks' rows share a name.
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  host TEXT NOT NULL,
  pid INTEGER NOT NULL,       -- of the command
  command TEXT NOT NULL,
  started_ns INTEGER NOT NULL,
  ended_ns INTEGER NOT NULL,
  exit_code INTEGER,          -- NULL if a signal ended it
  signal INTEGER
);

CREATE TABLE IF NOT EXISTS process (
  -- A process that called a vendor library. After exec it is another row with the same pid.
  id INTEGER PRIMARY KEY,
  run TEXT NOT NULL,          -- the same for all processes of one launch
  host TEXT NOT NULL,
  pid INTEGER NOT NULL,
  parent_pid INTEGER NOT NULL,
  rank INTEGER,
  command TEXT NOT NULL,
  folder TEXT NOT NULL,
  started_ns INTEGER NOT NULL,  -- its first call
  read_ns INTEGER NOT NULL,     -- when its journal was read
  -- running; exited; signalled; vanished (no exit handler ran: a signal, _exit or exec);
  -- unknown (it ran on another host, and may still); logged (`cutape import` read it from a log)
  ending TEXT NOT NULL,
  exit_code INTEGER,
  signal INTEGER,
  cuda_driver INTEGER,          -- the CUDA version that the driver supports, as 13000
  -- Distinct calls dropped to stay under the size limit. They still count in function_count.
  dropped_calls INTEGER NOT NULL,
  dropped_probes INTEGER NOT NULL,
  dropped_failures INTEGER NOT NULL,
  dropped_events INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS environment (
  -- An allow-list of variables, of a process or a run.
  owner INTEGER NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (owner, name)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS gap (
  -- Something that the trace lacks, in words.
  process INTEGER NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (process, text)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS gpu (
  process INTEGER NOT NULL REFERENCES process,
  ordinal INTEGER NOT NULL,
  name TEXT NOT NULL,
  major INTEGER NOT NULL,     -- compute capability
  minor INTEGER NOT NULL,
  multiprocessors INTEGER NOT NULL,
  memory_bytes INTEGER NOT NULL,
  PRIMARY KEY (process, ordinal)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS library (
  -- A CUDA library file that the process really loaded.
  process INTEGER NOT NULL REFERENCES process,
  position INTEGER NOT NULL,  -- in load order
  number INTEGER,             -- how outcomes and events name it; NULL unless it is cuDNN's or cuBLAS's
  name TEXT NOT NULL,         -- its soname
  path TEXT NOT NULL,         -- with links resolved
  loaded_as TEXT NOT NULL,    -- as the loader found it
  build_id TEXT NOT NULL,
  version TEXT,
  -- library (it said so), file name, package, or folder (that of the part beside it)
  version_source TEXT,
  PRIMARY KEY (process, position)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS node (
  -- A call, descriptor, list or set of details. Its id is the hash of its whole tree.
  id INTEGER PRIMARY KEY,
  type TEXT NOT NULL          -- for a call, the function
);

CREATE TABLE IF NOT EXISTS field (
  node INTEGER NOT NULL REFERENCES node,
  position INTEGER NOT NULL,
  name TEXT NOT NULL,
  -- null, scalar, array, buffer, node, output, opaque, unreadable, untracked or destroyed
  kind TEXT NOT NULL,
  type TEXT,                  -- the C type of a scalar or of an array's elements
  bytes BLOB,                 -- exactly as the job had them
  text TEXT,                  -- the same, readable; NULL for a node that has fields
  child INTEGER REFERENCES node,
  PRIMARY KEY (node, position)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS fact (
  -- What else is known of a process, as trees: toolchain, framework, origin, loss, context, hazard,
  -- watch, capture, unexamined, steering, blame, fatal_launch, pause, in_graph, progress, core_dump
  -- and fingerprints.
  -- A reading is the digest of a journal that is still there, by which a fold knows that it has not changed.
  process INTEGER NOT NULL REFERENCES process,
  node INTEGER NOT NULL REFERENCES node,
  PRIMARY KEY (process, node)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS call (
  -- A distinct call.
  node INTEGER PRIMARY KEY REFERENCES node,
  id TEXT NOT NULL,           -- the first twelve hexadecimal digits of `node`
  category TEXT NOT NULL,     -- setup, query or compute
  summary TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS outcome (
  -- How often a call ended one way in one process. The counts are exact.
  call INTEGER NOT NULL REFERENCES call,
  process INTEGER NOT NULL REFERENCES process,
  library INTEGER NOT NULL,   -- library.number
  nested INTEGER NOT NULL,    -- 1 if a vendor library made the call
  status TEXT,                -- NULL if it never returned
  count INTEGER NOT NULL,
  routine INTEGER NOT NULL,   -- 1 for probing that the caller recovered from
  first_ns INTEGER NOT NULL,
  last_ns INTEGER NOT NULL,
  host_ns INTEGER NOT NULL,   -- time spent inside the library; 0 for plain descriptor calls
  message TEXT                -- the library's own reason, the latest time that it gave one
);
CREATE INDEX IF NOT EXISTS outcome_by_call ON outcome (call);

CREATE TABLE IF NOT EXISTS event (
  -- One occurrence of a call: its first, each distinct failure's first and latest, and the latest of all.
  process INTEGER NOT NULL REFERENCES process,
  sequence INTEGER NOT NULL,  -- rises within a thread
  call INTEGER NOT NULL REFERENCES call,
  outer_call INTEGER,         -- the call that it was made from
  thread INTEGER NOT NULL,
  library INTEGER NOT NULL,
  device INTEGER,
  stream INTEGER,
  started_ns INTEGER NOT NULL,
  duration_ns INTEGER NOT NULL,
  status TEXT,
  -- 1 returned, 2 made by a vendor library, 4 during stream capture, 8 a probe,
  -- 16 left by an exception or the end of its thread, 32 the call's first occurrence,
  -- 128 its details hold tensors or what --watch found, 256 the process ended as the driver read its stream,
  -- 512 it may have started long after `started_ns`
  flags INTEGER NOT NULL,
  context_error INTEGER,      -- the CUDA error of a context that was already dead on entry
  addresses BLOB,             -- 8 bytes each, in the order of the "pointers" in the call's first details
  details INTEGER REFERENCES node,  -- stack, pointers, outputs, message, memory and so on
  PRIMARY KEY (process, sequence)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS symbol (
  -- What a return address of a stack stands for.
  module INTEGER NOT NULL REFERENCES node,
  address INTEGER NOT NULL,
  function TEXT,
  file TEXT,
  line INTEGER,
  PRIMARY KEY (module, address)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS function_count (
  -- Every call from outside the vendor libraries, dropped or not.
  process INTEGER NOT NULL REFERENCES process,
  function TEXT NOT NULL,
  count INTEGER NOT NULL,
  PRIMARY KEY (process, function)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS chunk (
  -- Up to 1 MiB of a tensor whose padding has been left out. An event's details list each tensor's chunks.
  -- A log of fingerprints is stored likewise.
  id INTEGER PRIMARY KEY,     -- XXH3 of the bytes
  zstd BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS chunk_use (
  process INTEGER NOT NULL REFERENCES process,
  chunk INTEGER NOT NULL REFERENCES chunk,
  PRIMARY KEY (process, chunk)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS trial (
  -- One candidate of a `cutape sweep`, on one release.
  call INTEGER NOT NULL,
  sweep_ns INTEGER NOT NULL,  -- when the sweep began
  number INTEGER NOT NULL,
  release TEXT NOT NULL,
  candidate TEXT NOT NULL,
  verdict TEXT NOT NULL,
  json TEXT NOT NULL,         -- as `sweep --json` gives it
  PRIMARY KEY (sweep_ns, number)
);

CREATE TABLE IF NOT EXISTS timing (
  -- One call on one release, in the latest `cutape replay --all`. A trace may lack this table.
  side INTEGER NOT NULL,       -- which of its --libs, from 0
  call INTEGER NOT NULL,
  release TEXT NOT NULL,
  gpu TEXT NOT NULL,
  verdict TEXT NOT NULL,
  gpu_ns INTEGER,              -- of one run; NULL if it has no time
  change TEXT NOT NULL,        -- against side 0: none, slower or faster
  exact INTEGER NOT NULL,      -- 1 if it ran with the job's engine or algorithm
  at_home INTEGER NOT NULL,    -- 1 if it ran on the job's release, driver and model of GPU
  conclusion TEXT NOT NULL,    -- of the side
  PRIMARY KEY (side, call)
);

CREATE VIEW IF NOT EXISTS calls AS
SELECT call.id AS call, node.type AS function, summary, status, sum(count) AS count
FROM call JOIN node ON node.id = call.node JOIN outcome ON outcome.call = call.node
GROUP BY call.node, status
ORDER BY min(first_ns);

CREATE VIEW IF NOT EXISTS failures AS
SELECT call.id AS call, node.type AS function, summary, status, sum(count) AS count,
       max(message) AS message, min(routine) AS routine
FROM call JOIN node ON node.id = call.node JOIN outcome ON outcome.call = call.node
WHERE status IS NULL OR status NOT IN ('CUDNN_STATUS_SUCCESS', 'CUBLAS_STATUS_SUCCESS')
GROUP BY call.node, status
ORDER BY min(first_ns);

-- A chain of joins rather than a recursion, so that asking for one call walks one tree.
CREATE VIEW IF NOT EXISTS arguments AS
SELECT call.id AS call,
       replace(a.name || ifnull('.' || b.name, '') || ifnull('.' || c.name, '') || ifnull('.' || d.name, '')
               || ifnull('.' || e.name, '') || ifnull('.' || f.name, '') || ifnull('.' || g.name, '')
               || ifnull('.' || h.name, '') || ifnull('.' || i.name, '') || ifnull('.' || j.name, '')
               || ifnull('.' || k.name, '') || ifnull('.' || l.name, ''), '.[', '[') AS path,
       coalesce(a.text, b.text, c.text, d.text, e.text, f.text, g.text, h.text, i.text, j.text, k.text,
                l.text) AS value
FROM call
CROSS JOIN field a ON a.node = call.node
LEFT JOIN field b ON b.node = a.child
LEFT JOIN field c ON c.node = b.child
LEFT JOIN field d ON d.node = c.child
LEFT JOIN field e ON e.node = d.child
LEFT JOIN field f ON f.node = e.child
LEFT JOIN field g ON g.node = f.child
LEFT JOIN field h ON h.node = g.child
LEFT JOIN field i ON i.node = h.child
LEFT JOIN field j ON j.node = i.child
LEFT JOIN field k ON k.node = j.child
LEFT JOIN field l ON l.node = k.child;

CREATE VIEW IF NOT EXISTS libraries AS
SELECT pid, name, version, path FROM library JOIN process ON process.id = library.process
ORDER BY started_ns, process.id, position;

CREATE VIEW IF NOT EXISTS function_counts AS
SELECT function, sum(count) AS count FROM function_count GROUP BY function;
