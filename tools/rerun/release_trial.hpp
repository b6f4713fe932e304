// Judges one release by one call.
#pragma once

#include "replay/search/bisection.hpp"
#include "tools/rerun/replayer.hpp"

namespace cutape::rerun {

struct ReleaseTrial {
  replay::Standing standing = replay::Standing::skipped;
  std::string reason;
  Comparison result;  // with the job's engine or algorithm, if the release has it
  std::optional<Comparison> by_default = std::nullopt;  // with the release's own choice, if that is another
  bool is_default_bad = false;
};

// A release may decline a call, which is no failure.
replay::Verdict verdict_on_release(const replay::Trial& trial);
// "non-finite, engine 6"
std::string verdict_text(const replay::Trial& trial);

// A release is bad if the fault shows with the job's candidate or with the default. One that declines the
// call, or that fails otherwise than the job did, is skipped.
ReleaseTrial try_release(const store::Trace& trace, const Target& target, const Options& options);

// It is bad if the call takes over `ratio` times as long as with `baseline`. The two take turns.
ReleaseTrial time_release(const store::Trace& trace, const Target& target, const Options& options,
                          Replayer& baseline, double ratio);

}  // namespace cutape::rerun
