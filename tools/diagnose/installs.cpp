#include "tools/diagnose/installs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "schema/text/strings.hpp"

namespace cutape::diagnose {
namespace {

namespace fs = std::filesystem;

bool lists(const store::Process& process, const char* variable, const fs::path& wanted) {
  std::string text = process.variable(variable);
  if (variable == std::string_view("LD_PRELOAD")) std::ranges::replace(text, ' ', ':');
  std::istringstream entries(text);
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty() && (fs::path(entry) / "").lexically_normal() == (wanted / "").lexically_normal())
      return true;
  }
  return false;
}

bool is_system(std::string_view path) {
  return path.starts_with("/usr/lib") || path.starts_with("/lib") || path.starts_with("/usr/local/cuda");
}

}  // namespace

std::string install_of(const installed::LibraryFile& file) {
  for (const char* marker : {"/lib/python", "/site-packages/", "/dist-packages/", "/targets/"}) {
    if (contains(file.path, marker) && !file.path.starts_with("/usr/local/cuda"))
      return file.path.substr(0, file.path.find(marker));
  }
  const fs::path folder = fs::path(file.path).parent_path();
  if (is_system(file.path)) return "/usr";
  return folder.filename().string().starts_with("lib") ? folder.parent_path() : folder;
}

std::pair<int, int> release_of(const std::string& version) {
  return {std::atoi(version.c_str()), std::atoi(after(version, ".").c_str())};
}

bool are_mixed(const installed::LibraryFile& one, const installed::LibraryFile& other) {
  const auto family = [](const installed::LibraryFile& file) {
    return std::pair(file.name.substr(0, 8), file.major());
  };
  return one.number != 0 && other.number != 0 && !one.version.empty() && !other.version.empty() &&
         family(one) == family(other) && one.version != other.version && one.name != other.name;
}

std::string origin_text(const store::Process& process, const installed::LibraryFile& file) {
  const fs::path found(file.loaded_as);
  std::string way = "loaded by the job itself or through a library's run path";
  if (is_system(file.loaded_as) && !contains(file.loaded_as, "-packages/"))
    way = "found in the system's library folders";
  if (lists(process, "LD_LIBRARY_PATH", found.parent_path())) way = "found through LD_LIBRARY_PATH";
  if (lists(process, "LD_PRELOAD", found) || lists(process, "LD_PRELOAD", found.filename()))
    way = "named in LD_PRELOAD";
  return fmt::format("{} ({}), {}", file.path, file.version.empty() ? "no version" : file.version, way);
}

}  // namespace cutape::diagnose
