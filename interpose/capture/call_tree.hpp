// Builds a call's tree from its arguments.
#pragma once

#include <string>
#include <vector>

#include "interpose/capture/arguments.hpp"

namespace cutape::capture {

struct CallTree {
  NodeRef call;
  std::vector<std::string> address_paths;  // where each of the findings' addresses stands in the tree
};

CallTree read_call(const Invocation& call, const Surroundings& around, Findings& findings);

}  // namespace cutape::capture
