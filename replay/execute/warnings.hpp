// Why cuDNN declined something. It tells that only to its log, and not to cudnnGetLastErrorString.
#pragma once

#include <string>

namespace cutape::replay::warnings {

// From now on the library's warnings come here, unless the user has asked for its log.
void listen(void* cudnn);

// The reasons that it has given on this thread since the last time, the innermost first, one to a line.
std::string take();

}  // namespace cutape::replay::warnings
