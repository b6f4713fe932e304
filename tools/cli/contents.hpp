// Says in a line what a trace that was just written holds.
#pragma once

#include <string>

#include "schema/store/trace.hpp"

namespace cutape::cli {

// "1,305 calls from 1 process, 1 failed"
std::string contents_text(const store::Trace& trace);

// That line or its JSON form, on standard output.
void print_contents(const store::Trace& trace, bool json);

// What --watch and --capture saw, as a sentence without its full stop.
std::string tensors_text(const store::Trace& trace);

}  // namespace cutape::cli
