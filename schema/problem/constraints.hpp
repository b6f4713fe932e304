// The documented constraints on a call's arguments, and which of them it breaks.
#pragma once

#include <string>
#include <vector>

#include "schema/model/value.hpp"

namespace cutape::problem {

// Each as a clause with its numbers: "lda is 64 and must be at least m = 192". The limits on size hold for
// some engines and releases only, so they are checked on request, for a call that was declined.
std::vector<std::string> violations_of(const Node& call, bool with_size_limits);

}  // namespace cutape::problem
