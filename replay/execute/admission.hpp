// Decides whether a call can be made again, and where.
#pragma once

#include "replay/execute/trial.hpp"

namespace cutape::replay {

// Throws CannotRun if the trace lacks what it takes. The trace may be a stranger's, so that includes a tree
// in which bytes stand where the library expects an address, a file's name or GPU code.
void admit(const Request& request);

bool needs_gpu(const Request& request);

// Without a GPU every engine is refused, whatever it was asked, so that would reproduce nothing.
bool is_about_engines(const Node& call);

// cudnn-frontend warms a plan up by capturing it with pointers that lead nowhere, and never launches that.
NodeRef without_placeholders(const NodeRef& call, const Request& request, std::vector<std::string>& notes);

}  // namespace cutape::replay
