// The results of sweeps and of timed replays, which a trace keeps beside what the job did.
#pragma once

#include <filesystem>
#include <span>

#include "schema/model/value.hpp"
#include "schema/store/database.hpp"

namespace cutape::store {

struct StoredTrial {
  Digest call = 0;
  std::int64_t sweep_ns = 0;  // when its sweep began
  std::int64_t number = 0;
  std::string release;
  std::string candidate;
  std::string verdict;
  std::string json;
};

// A row of the table `timing`.
struct Timing {
  std::int64_t side = 0;
  Digest call = 0;
  std::string release;
  std::string gpu;
  std::string verdict;
  std::optional<std::int64_t> gpu_ns;
  std::string change;
  bool is_exact = false;
  bool is_at_home = false;
  std::string conclusion;
};

void add_trial(const Database& database, const StoredTrial& trial);

// Leaves the trial beside the trace, as a part that `update_trace`, and so any verb, folds in. Throws
// BadInput if it cannot.
void leave_trial(const std::filesystem::path& trace, const StoredTrial& trial);
// Likewise. They replace the timings that the trace has.
void leave_timings(const std::filesystem::path& trace, std::span<const Timing> timings);

}  // namespace cutape::store
