// Turns the libraries' own logs into a trace.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace cutape::logs {

// `trace` is a private, empty file, which errors call `name`. Throws BadInput for a file with no log in it.
void import_logs(std::span<const std::string> paths, const std::filesystem::path& trace,
                 const std::string& name);

}  // namespace cutape::logs
