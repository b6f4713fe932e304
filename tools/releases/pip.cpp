#include "tools/releases/pip.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>

#include "schema/installed/command_output.hpp"
#include "schema/model/error.hpp"
#include "schema/text/escaping.hpp"
#include "schema/text/strings.hpp"

namespace cutape::releases {
namespace {

// Unlike `-m pip`, this imports nothing from the current folder. Unlike -I, it finds a pip on PYTHONPATH.
std::string pip(std::vector<std::string> words) {
  constexpr const char* start =
      "import os, sys; sys.path[:] = [each for each in sys.path if each not in ('', os.getcwd())]; "
      "import runpy; runpy.run_module('pip', None, '__main__', True)";
  words.insert(words.begin(), {"python3", "-c", start, "--disable-pip-version-check"});
  return shell_line(words);
}

}  // namespace

std::vector<std::string> offered_versions(const Series& series) {
  std::string text = installed::output_of(
      "PIP_QUIET=0 " + pip({"index", "versions", "--retries", "1", series.package()}) + " 2>&1");
  const std::string listed = after(text, "Available versions: ");
  std::vector<std::string> versions;
  for (std::string version : split(first_line(listed), ',')) {
    std::erase(version, ' ');
    if (series.has(version)) versions.push_back(version);
  }
  if (!versions.empty()) return versions;
  text.erase(text.find_last_not_of('\n') + 1);
  throw CannotRun(fmt::format("pip offers no {}: {}", series.package(), text.substr(text.rfind('\n') + 1)));
}

void install(const Series& series, const std::string& version, const std::filesystem::path& folder,
             const std::filesystem::path& scratch) {
  const std::string wheel = series.package() + "==" + version;
  // A node's /tmp may be too small for a wheel, and a copy in pip's own cache would escape the limit.
  // Settings of where packages may go do not apply to this folder.
  const std::string command =
      fmt::format("TMPDIR={} PIP_ROOT_USER_ACTION=ignore PIP_REQUIRE_VIRTUALENV=0 {} >&2",
                  shell_line(std::array{scratch.string()}),
                  pip({"install", "--no-deps", "--no-user", "--prefix=", "--no-cache-dir", "--no-compile",
                       "--only-binary=:all:", "--target", folder, wheel}));
  // NOLINTNEXTLINE(bugprone-command-processor): each word is quoted.
  const int status = std::system(command.c_str());
  if (status == 0) return;
  throw CannotRun(fmt::format("pip {} {}, and the cache is as it was",
                              WIFSIGNALED(status) ? "was stopped while it fetched" : "did not fetch", wheel));
}

}  // namespace cutape::releases
