// Replays calls of a trace one by one, and says what follows from the results.
#pragma once

#include "tools/rerun/replayer.hpp"

namespace cutape::rerun {

struct Checking {
  [[nodiscard]] double seconds_for(std::size_t calls) const {
    return seconds > 0 ? seconds : !is_wanted && !on_cpu ? 0 : calls > 1 ? 1 : 8;
  }

  bool is_wanted = false;
  bool on_cpu = false;  // judge the job's outputs, and run nothing
  double seconds = 0;   // for the reference on each call; 0 picks a default by the number of calls
};

// Says why a call that failed in the job passes here, and what rounding a check has had to allow for.
void annotate(const store::Trace& trace, const std::vector<Comparison*>& results);

// The results are annotated, and a slow call has its remedy.
std::vector<Comparison> replay_calls(const store::Trace& trace, const std::vector<Target>& targets,
                                     const Options& options, const Checking& checking);

// Routine probing that is refused again is no problem, unless the user picked that very call.
bool is_problem(const Comparison& result, bool was_picked);

// The result that decides how a replay of these calls ends: the first problem, or else the first call that
// could not run. Null if all is well.
const Comparison* worst_of(const std::vector<Comparison>& results, bool were_picked);

enum class NextStep : std::uint8_t { none, judge_on_cpu, check, sweep, bundle };

NextStep next_step(const Comparison& result);

}  // namespace cutape::rerun
