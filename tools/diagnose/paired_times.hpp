// The GPU times of the problems that two runs share, from the `replay --all` that each trace keeps.
#pragma once

#include <array>

#include "schema/store/trace.hpp"

namespace cutape::diagnose {

// In each array, the good run comes first.
struct PairedTime {
  std::string subject;
  std::array<double, 2> us = {};  // of one call, as a mean over the job's calls
  std::array<std::int64_t, 2> count = {};
};

struct PairedTimes {
  // The GPU that timed each side. Empty if no call was timed as and where the job ran it.
  std::array<std::string, 2> gpus;
  // Those whose difference weighs most in the bad run come first.
  std::vector<PairedTime> problems;
};

PairedTimes paired_times(const store::Trace& good, const store::Trace& bad);

}  // namespace cutape::diagnose
