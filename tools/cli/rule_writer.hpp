// Turns a sweep into a rules file, and into cudnn-frontend's form of one.
#pragma once

#include "tools/cli/json.hpp"

namespace cutape::cli {

std::filesystem::path errata_path(const std::filesystem::path& rules);

struct WrittenRules {
  std::vector<std::string> files;
  std::string remark;  // why one or both were not written
};

// `trials` are a sweep of `call`, and the rules are for its first release. A candidate that needs more than
// `max_workspace` is avoided too.
WrittenRules write_rules(const std::filesystem::path& path, const Node& call, const Json& trials,
                         std::uint64_t max_workspace);

// Whether `write_rules` would write a rule against this candidate, with no limit on the workspace.
bool can_avoid(const std::string& candidate, const Node& call, const Json& trials);

}  // namespace cutape::cli
