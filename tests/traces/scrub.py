#!/usr/bin/env python3
"""Makes a fixture of a real trace: small, and with neutral paths and host names. Call ids stay.

tests/traces/scrub.py job.db tests/traces/NAME.db.xz
"""

import argparse
import contextlib
import ctypes
import lzma
import pathlib
import re
import sqlite3
import tempfile

# The first that matches at a place wins, so the narrower come first.
REPLACEMENTS = [
    (rb"/(?:opt|work|home|root|tmp)/(?:[\w.-]+/)*?\.?venv\b", b"/home/user/venv"),
    (rb"/tmp/stale_cudnn_\w+", b"/home/user/old_cudnn"),
    (rb"/tmp/(?:[\w.-]+/)*?popen-\w+/[\w.-]+|/tmp/[\w.-]+", b"/home/user/run"),
    (rb"/(?:work|scratch)/[\w.-]+/\.[\w-]+", b"/home/user/cutape"),
    (rb"/(?:work|scratch)/[\w.-]+", b"/home/user/project"),
    (rb"/root\b|/home/[\w.-]+", b"/home/user"),
    (rb"(?:[\w-]+\.)+(?:com|dev|io|net|org|internal|local)(?=[/:])", b"registry.example"),
]

# Kind in schema/model/value.hpp.
KINDS = ["null", "scalar", "array", "buffer", "node"]
KINDS += ["output", "opaque", "unreadable", "untracked", "destroyed"]

# A trace with more distinct calls keeps only a sample of each function's set-up calls, queries and probes.
MOST_CALLS = 100
SAMPLE = 5
SLOW_NS = 20_000_000  # so is a call that took this long, which the rule on planning time needs

NODE_REFERENCES = [
    ("fact", "node"),
    ("field", "node"),
    ("field", "child"),
    ("event", "details"),
    ("symbol", "module"),
]
TEXT_COLUMNS = {
    "run": ["name", "host", "command"],
    "process": ["run", "host", "command", "folder"],
    "environment": ["value"],
    "gap": ["text"],
    "library": ["path", "loaded_as"],
    "field": ["text"],
    "outcome": ["message"],
    "symbol": ["file"],
}


def neutraliser(hosts):
    """A function that rewrites text or bytes, in one pass so that no replacement is replaced."""
    rules = [(rb"(?<![\w./-])(?:" + pattern + b")", neutral) for pattern, neutral in REPLACEMENTS]
    for number, host in enumerate(hosts, 1):
        rules.append((rb"(?<![\w-])" + re.escape(host.encode()) + rb"(?![\w-])", b"node%d" % number))
    any_rule = re.compile(b"|".join(b"(" + pattern + b")" for pattern, _ in rules))

    def neutral(value):
        if isinstance(value, str):
            return neutral(value.encode()).decode()
        return value and any_rule.sub(lambda match: rules[match.lastindex - 1][1], value)

    return neutral


def prefixed(data):
    length, size = bytearray(), len(data)
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*length, size]) + data


def digest(node_type, fields):
    """A node's id, as schema/model/encoding.cpp and value.cpp make it. The build needs libxxhash too."""
    data = prefixed(node_type.encode())
    for name, kind, c_type, content, child in fields:
        data += prefixed(name.encode()) + bytes([KINDS.index(kind)])
        if kind == "node":
            data += child.to_bytes(8, "little", signed=True)
        else:
            data += prefixed((c_type or "").encode()) + prefixed(content or b"")
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype = ctypes.c_int64
    return xxh3(data, ctypes.c_size_t(len(data))) or 1


def thin_out(db):
    """Drops calls and events as the size limit would, and owns up to it in the same columns."""
    if db.execute("SELECT count(*) FROM call").fetchone()[0] <= MOST_CALLS:
        return
    db.executescript(f"""
        CREATE TEMP TABLE kept AS SELECT call FROM (
          SELECT call, category, routine, status, host_ns,
                 row_number() OVER (PARTITION BY type, status, summary LIKE '%WORKSPACE_SIZE%'
                                    ORDER BY first_ns) AS place
          FROM outcome JOIN call ON call.node = outcome.call JOIN node ON node.id = outcome.call)
        WHERE category = 'compute' OR place <= {SAMPLE} OR host_ns > {SLOW_NS}
           OR (NOT routine AND ifnull(status, '') NOT LIKE '%SUCCESS');
        CREATE TEMP VIEW lost_outcome AS SELECT * FROM outcome WHERE call NOT IN kept;
        CREATE TEMP VIEW lost_event AS SELECT process, sequence FROM event
        WHERE call NOT IN kept OR (details IS NULL AND NOT flags & 32 AND status LIKE '%SUCCESS');

        UPDATE process SET
          dropped_calls = dropped_calls
            + (SELECT count(*) FROM lost_outcome WHERE process = process.id AND NOT routine),
          dropped_probes = dropped_probes
            + (SELECT count(*) FROM lost_outcome WHERE process = process.id AND routine),
          dropped_events = dropped_events + (SELECT count(*) FROM lost_event WHERE process = process.id);
        DELETE FROM event WHERE (process, sequence) IN lost_event;
        DELETE FROM outcome WHERE call NOT IN kept;
        DELETE FROM call WHERE node NOT IN kept;

        CREATE TEMP TABLE used AS WITH RECURSIVE reached(id) AS (
          SELECT node FROM call UNION SELECT node FROM fact
          UNION SELECT details FROM event WHERE details IS NOT NULL
          UNION SELECT child FROM field JOIN reached ON field.node = reached.id WHERE child IS NOT NULL)
        SELECT id FROM reached;
        DELETE FROM field WHERE node NOT IN used;
        DELETE FROM symbol WHERE module NOT IN used;
        DELETE FROM node WHERE id NOT IN used;
    """)


def rewrite_trees(db, neutral):
    """A node with a path in it gets another id, and so does each node above it."""
    types = dict(db.execute("SELECT id, type FROM node"))
    new_ids = {}

    def new_id(node):
        if node is not None and node not in new_ids:
            sql = "SELECT name, kind, type, bytes, child FROM field WHERE node = ? ORDER BY position"
            old = db.execute(sql, [node]).fetchall()
            if digest(types[node], old) != node:
                raise SystemExit(f"a {types[node]} does not match its id: has the encoding changed?")
            new = [
                (name, kind, c_type, neutral(content) if c_type == "char" else content, new_id(child))
                for name, kind, c_type, content, child in old
            ]
            new_ids[node] = digest(types[node], new)
        return new_ids.get(node)

    if any(new_id(call) != call for (call,) in db.execute("SELECT node FROM call").fetchall()):
        raise SystemExit("a call has a path or a host among its arguments, so its id would change")
    changes = [(new_id(node), node) for node in types if new_id(node) != node]
    db.execute("UPDATE field SET bytes = neutral(bytes) WHERE type = 'char'")
    for table, column in [("node", "id"), *NODE_REFERENCES]:
        db.executemany(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", changes)


def scrub(source, target):
    with tempfile.TemporaryDirectory() as folder:
        copy = pathlib.Path(folder, "copy.db")
        copy.write_bytes(pathlib.Path(source).read_bytes())
        with contextlib.closing(sqlite3.connect(copy)) as db:
            hosts = db.execute("SELECT host FROM process UNION SELECT host FROM run ORDER BY 1")
            neutral = neutraliser([host for (host,) in hosts])
            db.create_function("neutral", 1, neutral)
            thin_out(db)
            rewrite_trees(db, neutral)
            for table, columns in TEXT_COLUMNS.items():
                for column in columns:
                    db.execute(f"UPDATE OR REPLACE {table} SET {column} = neutral({column})")
            db.commit()
            db.execute("VACUUM")
        pathlib.Path(target).write_bytes(lzma.compress(copy.read_bytes(), preset=lzma.PRESET_EXTREME | 6))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trace", type=pathlib.Path)
    parser.add_argument("output", type=pathlib.Path, help="a file, or a folder for NAME.db.xz")
    options = parser.parse_args()
    output = options.output / f"{options.trace.name}.xz" if options.output.is_dir() else options.output
    scrub(options.trace, output)
    print(f"{output}: {output.stat().st_size:,} bytes")
