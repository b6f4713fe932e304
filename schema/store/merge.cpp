#include "schema/store/merge.hpp"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "schema/store/bundle_file.hpp"
#include "schema/text/strings.hpp"

namespace cutape::store {
namespace {

struct OwnedTable {
  const char* name;
  const char* owner;
};

constexpr auto process_tables = std::to_array<OwnedTable>({{"environment", "owner"},
                                                           {"gap", "process"},
                                                           {"fact", "process"},
                                                           {"gpu", "process"},
                                                           {"library", "process"},
                                                           {"outcome", "process"},
                                                           {"event", "process"},
                                                           {"function_count", "process"},
                                                           {"chunk_use", "process"},
                                                           {"process", "id"}});

}  // namespace

bool remove_process(const Database& database, std::int64_t process) {
  if (!database.prepare("SELECT 1 FROM main.process WHERE id = ?").with(process).next()) return false;
  // Only removals need this index, so it lasts until the unused rows go.
  database.execute("CREATE INDEX IF NOT EXISTS main.outcome_by_process ON outcome (process)");
  for (const auto& [table, owner] : process_tables)
    database.prepare(fmt::format("DELETE FROM main.{} WHERE {} = ?", table, owner)).run(process);
  return true;
}

bool remove_other_runs(const Database& database, const std::string& run) {
  std::vector<std::int64_t> others;
  {
    Statement rows = database.prepare("SELECT id FROM process WHERE run != ?");
    for (rows.with(run); rows.next();) others.push_back(rows.integer());
  }
  for (const std::int64_t process : others) remove_process(database, process);
  database.prepare("DELETE FROM run WHERE name != ?").run(run);
  database.execute(R"(
    DELETE FROM environment WHERE owner NOT IN (SELECT id FROM run UNION SELECT id FROM process);
    DELETE FROM gap WHERE process NOT IN (SELECT id FROM process))");
  remove_unused_rows(database);
  return database.prepare("SELECT 1 FROM process UNION SELECT 1 FROM run").next();
}

void remove_unused_rows(const Database& database) {
  database.execute(R"(
    PRAGMA secure_delete = ON;
    BEGIN;
    DROP INDEX IF EXISTS outcome_by_process;
    DELETE FROM call WHERE node NOT IN (SELECT call FROM outcome);
    DELETE FROM trial WHERE call NOT IN (SELECT node FROM call);
    DELETE FROM timing;
    CREATE TEMP TABLE used (id INTEGER PRIMARY KEY);
    INSERT INTO used
    WITH RECURSIVE reached(id) AS (
      SELECT node FROM call UNION SELECT node FROM fact UNION SELECT details FROM event WHERE details IS NOT NULL
      UNION SELECT child FROM field JOIN reached ON field.node = reached.id WHERE child IS NOT NULL)
    SELECT id FROM reached;
    DELETE FROM field WHERE node NOT IN used;
    DELETE FROM symbol WHERE module NOT IN used;
    DELETE FROM node WHERE id NOT IN used;
    DROP TABLE used;
    DELETE FROM chunk WHERE id NOT IN (SELECT chunk FROM chunk_use);
    COMMIT)");
  // VACUUM copies the whole trace through memory, so skip it for a trace with tensors, which may not fit.
  if (!database.prepare("SELECT 1 FROM chunk").next()) database.execute("VACUUM");
}

bool merge_into(const Database& database, const std::filesystem::path& other) {
  const TraceFile file(other);
  Database::read(file.path());
  database.prepare("ATTACH ? AS other").run(read_only_uri(file.path()));
  database.execute("BEGIN");
  database.execute(R"(
    CREATE TEMP TABLE newer (id INTEGER PRIMARY KEY);
    INSERT INTO newer
    SELECT theirs.id FROM other.process theirs LEFT JOIN main.process ours USING (id)
    WHERE ours.id IS NULL OR (theirs.ending NOT IN ('running', 'unknown'), theirs.read_ns)
                           > (ours.ending NOT IN ('running', 'unknown'), ours.read_ns))");
  std::vector<std::int64_t> replaced;
  for (Statement rows = database.prepare("SELECT id FROM temp.newer CROSS JOIN main.process USING (id)");
       rows.next();)
    replaced.push_back(rows.integer());
  // An older format lacks some tables.
  const auto has = [&](const char* table) {
    return !is_among(table, " chunk chunk_use trial timing ") ||
           database.prepare("SELECT 1 FROM other.sqlite_master WHERE name = ?").with(table).next();
  };
  // A replay's conclusion is about one whole trace, so its times do not outlast a join of two.
  if (database.prepare("SELECT 1 FROM temp.newer, main.process").next())
    database.execute("DELETE FROM main.timing");
  else if (has("timing") && database.prepare("SELECT 1 FROM other.timing").next())
    database.execute("DELETE FROM main.timing; INSERT OR IGNORE INTO main.timing SELECT * FROM other.timing");
  for (const std::int64_t process : replaced) remove_process(database, process);
  for (const auto& [table, owner] : process_tables) {
    if (has(table))
      database.execute(fmt::format(
          "INSERT OR IGNORE INTO main.{0} SELECT * FROM other.{0} WHERE {1} IN temp.newer", table, owner));
  }
  for (const char* table : {"run", "node", "field", "call", "symbol", "chunk", "trial"}) {
    if (has(table))
      database.execute(fmt::format("INSERT OR IGNORE INTO main.{0} SELECT * FROM other.{0}", table));
  }
  // Some rows belong to no process row: a run's variables, and the gap of a process that left no journal.
  database.execute(R"(
    INSERT OR IGNORE INTO main.environment SELECT * FROM other.environment WHERE owner IN (SELECT id FROM other.run);
    INSERT OR IGNORE INTO main.gap SELECT * FROM other.gap WHERE process NOT IN (SELECT id FROM other.process);
    DROP TABLE temp.newer;
    COMMIT;
    DETACH other)");
  return !replaced.empty();
}

}  // namespace cutape::store
