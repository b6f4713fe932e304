// Finds the candidates that a framework timed and then discarded.
#pragma once

#include <set>

#include "schema/store/trace.hpp"

namespace cutape::choice {

inline constexpr const char* tuning_reason = "a candidate that autotuning timed and discarded";

// Of three or more candidates for one problem, these ran a few times and early, and the job went on without
// them.
std::set<Digest> discarded_candidates(const store::Trace& trace);

}  // namespace cutape::choice
