#pragma once

#include <string>

namespace cutape::installed {

// The first 64 KiB that a shell's command prints. It reads no input. The caller quotes the words.
std::string output_of(const std::string& command);

}  // namespace cutape::installed
