// Words the command to run next, so that it runs the call as the last one did.
#pragma once

#include "tools/cli/verbs.hpp"

namespace cutape::cli {

// `words`, followed by the options that are not at their default. An empty folder stands for no --libs.
std::string next_command(std::vector<std::string> words, const RunOptions& options,
                         const std::vector<std::string>& libraries);

// For a command that takes no --data, or a trace that has only the data to run on.
RunOptions without_data(RunOptions options);

}  // namespace cutape::cli
