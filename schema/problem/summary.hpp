// A call in one line, such as "conv fwd bf16 x[128,64,56,56] NHWC w[64,64,3,3] pad 1 engine 46".
#pragma once

#include <string>

#include "schema/model/value.hpp"

namespace cutape::problem {

std::string summarize(const Node& call);

// The engine and knobs or the algorithm that the call runs; empty if it names none.
std::string algorithm_text(const Node& call, bool in_full);

// A summary up to its engine or algorithm.
std::string without_algorithm(const std::string& summary);

// Equal for calls that pose the same problem, whatever engine, algorithm or workspace they solve it with.
Digest problem_digest(const Node& call);

}  // namespace cutape::problem
