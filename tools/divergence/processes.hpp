// Pairs the processes of two runs.
#pragma once

#include "tools/divergence/divergence.hpp"

namespace cutape::divergence {

// Only processes that computed anything count. Adds to `lines` which have no partner, and what was assumed.
std::vector<Both<Run>> paired_processes(const Both<const store::Trace*>& traces,
                                        std::vector<std::string>& lines);

}  // namespace cutape::divergence
