#include "schema/store/trials.hpp"

#include <fmt/core.h>

#include "schema/model/error.hpp"
#include "schema/store/bundle_file.hpp"
#include "schema/store/update.hpp"

namespace cutape::store {
namespace {

void leave_part(const std::filesystem::path& trace, const std::string& name, const auto& fill) {
  if (is_bundle(trace)) throw BadInput(trace.string() + " is a bundle, which is never changed");
  const std::filesystem::path file = journal_folder(trace) / (name + ".draft");
  std::error_code error;
  std::filesystem::create_directory(file.parent_path(), error);
  if (!error) {
    fill(Database::draft(file, trace.string()));
    std::filesystem::rename(file, std::filesystem::path(file).replace_extension(".part"), error);
  }
  if (error) throw BadInput(fmt::format("cannot write {}: {}", trace.string(), error.message()));
}

}  // namespace

void add_trial(const Database& database, const StoredTrial& trial) {
  database.prepare("INSERT INTO trial VALUES (?, ?, ?, ?, ?, ?, ?)")
      .run(trial.call, trial.sweep_ns, trial.number, trial.release, trial.candidate, trial.verdict,
           trial.json);
}

void leave_trial(const std::filesystem::path& trace, const StoredTrial& trial) {
  leave_part(trace, fmt::format("trial-{}-{}", trial.sweep_ns, trial.number),
             [&](const Database& database) { add_trial(database, trial); });
}

void leave_timings(const std::filesystem::path& trace, std::span<const Timing> timings) {
  leave_part(trace, fmt::format("timings-{}", now_ns()), [&](const Database& database) {
    database.execute("BEGIN");
    Statement insert = database.prepare("INSERT OR IGNORE INTO timing VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    for (const Timing& each : timings)
      insert.run(each.side, each.call, each.release, each.gpu, each.verdict, each.gpu_ns, each.change,
                 each.is_exact, each.is_at_home, each.conclusion);
    database.execute("COMMIT");
  });
}

}  // namespace cutape::store
