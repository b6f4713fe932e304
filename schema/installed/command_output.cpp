#include "schema/installed/command_output.hpp"

#include <cstdio>
#include <memory>

namespace cutape::installed {

std::string output_of(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the caller quotes the words.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> pipe(popen((command + " </dev/null").c_str(), "r"),
                                                             pclose);
  std::string text(1 << 16, '\0');
  text.resize(pipe ? std::fread(text.data(), 1, text.size(), pipe.get()) : 0);
  return text;
}

}  // namespace cutape::installed
