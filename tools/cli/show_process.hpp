// `cutape show --process`: each process's command, ending, GPUs, libraries and environment.
#pragma once

#include "schema/store/trace.hpp"

namespace cutape::cli {

void show_processes(const store::Trace& trace, bool json);

}  // namespace cutape::cli
