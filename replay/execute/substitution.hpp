// Keeps the job's engine or algorithm where it can be had, and otherwise takes the library's own first
// choice and says why.
#pragma once

#include <functional>

#include "replay/execute/builder.hpp"
#include "schema/problem/problem.hpp"

namespace cutape::replay {

// Says what is known of the trial, in case the library crashes or hangs next.
using Report = std::function<void(const Trial&)>;

// Builds the plan of a graph call, and sets the trial's engine and workspace size.
void choose_plan(Libraries& libraries, Builder& builder, const Request& request, Trial& trial,
                 const Report& report);

// Whether the call is a cublasLtMatmul that was given an algorithm.
bool has_lt_algorithm(const problem::Problem& problem);

// Like `choose_plan`, for the algorithm of a cublasLtMatmul. The builder must have its memory.
void choose_lt_algorithm(Libraries& libraries, Builder& builder, const Request& request, Trial& trial,
                         const Report& report);

}  // namespace cutape::replay
