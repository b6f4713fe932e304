// A trial as JSON and as text.
#pragma once

#include "tools/cli/comparison.hpp"
#include "tools/cli/json.hpp"

namespace cutape::cli {

const char* fidelity(const Comparison& result);
Json trial_json(const Comparison& result);
// "3.1e-03", "inf", "unchecked", or empty if no check was asked for.
std::string error_text(const Json& trial);

// `reason` says why the call was chosen.
void print_heading(const store::Outcome& call, const std::string& reason);
void print_trial(const store::Trace& trace, const Comparison& result, const std::string& reason,
                 std::uint64_t seed);
void print_trials(const std::vector<Comparison>& results, std::uint64_t seed);

}  // namespace cutape::cli
