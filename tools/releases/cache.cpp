#include "tools/releases/cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <list>
#include <utility>

#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/versions.hpp"
#include "tools/releases/pip.hpp"

namespace cutape::releases {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t default_limit = 20'000'000'000;

// A file system that has no locks is taken to grant them all.
class Lock {
 public:
  explicit Lock(const fs::path& path, int flags = O_RDONLY)
      : file_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { close(file_); }

  // NOLINTNEXTLINE(modernize-use-nodiscard): only a caller that does not wait needs the answer.
  bool take(int how) const { return file_ >= 0 && (flock(file_, how) == 0 || errno != EWOULDBLOCK); }

 private:
  int file_;
};

Lock lock_of(const fs::path& folder) {
  return Lock(folder.string() + ".lock", O_RDWR | O_CREAT);
}

fs::path partial_of(const fs::path& folder) {
  return folder.string() + ".partial";
}

fs::path default_root() {
  for (const auto& [variable, inside] : {std::pair("CUTAPE_CACHE", "releases"),
                                         {"XDG_CACHE_HOME", "cutape/releases"},
                                         {"HOME", ".cache/cutape/releases"}}) {
    if (const std::string base = journal::environment(variable); !base.empty())
      return fs::absolute(base) / inside;
  }
  throw CannotRun("there is no home folder for the cache of releases; set CUTAPE_CACHE");
}

// A cluster's purge of old files leaves the folders.
bool holds_library(const fs::path& folder) {
  std::error_code error;
  return std::ranges::any_of(
      fs::recursive_directory_iterator(folder, error),
      [](const fs::directory_entry& entry) { return entry.path().filename().string().starts_with("libcu"); });
}

// Only a folder that a fetch has made has a lock beside it. Any other is the user's own.
std::vector<fs::path> folders_in(const fs::path& root) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(root, error)) {
    fs::path name = entry.path();
    if (name.extension() == ".partial") name.replace_extension();
    if (entry.is_directory(error) && name.filename().string().starts_with("nvidia-cu") &&
        fs::exists(name.string() + ".lock", error))
      found.push_back(entry.path());
  }
  std::ranges::sort(found, is_older_version);
  return found;
}

}  // namespace

std::uint64_t Cached::bytes() const {
  std::uint64_t total = 0;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, error)) {
    if (const std::uintmax_t size = entry.file_size(error); !error) total += size;
  }
  return total;
}

Cache::Cache(Listener note) : root_(default_root()), note_(std::move(note)) {}

std::vector<Cached> Cache::all() const {
  std::vector<Cached> found;
  std::error_code error;
  for (const fs::path& folder : folders_in(root_)) {
    const std::string name = folder.filename();
    if (folder.extension() != ".partial")
      found.push_back({name.substr(0, name.rfind('-')), name.substr(name.rfind('-') + 1), folder,
                       fs::last_write_time(folder, error)});
  }
  return found;
}

std::vector<std::string> Cache::cached_versions(const Series& series) const {
  std::vector<std::string> versions;
  for (const Cached& each : all()) {
    if (each.package == series.package() && series.has(each.version) && holds_library(each.folder))
      versions.push_back(each.version);
  }
  return versions;
}

Known Cache::known_versions(const Series& series) const {
  std::vector<std::string> versions = cached_versions(series);
  try {
    std::ranges::move(offered_versions(series), std::back_inserter(versions));
  } catch (const CannotRun& failure) {
    if (versions.empty())
      throw CannotRun(
          fmt::format("{}. This needs python3 with pip 21.2 or later. If there is no network here, run "
                      "`cutape fetch` where there is one, or give pip a folder of wheels in PIP_FIND_LINKS",
                      failure.what()));
    note_(fmt::format("{}; only the releases in the cache are known", failure.what()));
    return {versions, true};
  }
  std::ranges::sort(versions, is_older_version);
  versions.erase(std::ranges::unique(versions).begin(), versions.end());
  return {versions};
}

std::string Cache::resolve(const Wish& wish, const Series& series) const {
  const auto is_other = [&](const std::string& version) {
    return !starts_with_version(version, wish.version);
  };
  std::vector<std::string> versions = cached_versions(series);
  if (std::ranges::all_of(versions, is_other)) versions = known_versions(series).versions;
  if (wish.is_latest()) return versions.back();
  if (std::ranges::all_of(versions, is_other))
    throw BadInput(fmt::format("{} has no release {}; it has {}", series.package(), wish.version,
                               fmt::join(versions, ", ")));
  std::erase_if(versions, is_other);
  return versions.back();
}

void Cache::fetch(const Series& series, const std::string& version, const fs::path& folder) const {
  fs::create_directories(root_);
  const Lock lock = lock_of(folder);
  if (!lock.take(LOCK_EX | LOCK_NB)) {
    note_(fmt::format("waiting for another cutape, which is fetching {}", folder.filename().string()));
    if (!lock.take(LOCK_EX))
      throw CannotRun(fmt::format("cannot write to {}; set CUTAPE_CACHE to another folder", root_.string()));
  }
  if (holds_library(folder)) return;
  note_(fmt::format("fetching {} {} into {}, which has {} free; NVIDIA's wheels are 300 to 800 MB",
                    series.package(), version, root_.string(), size_text(fs::space(root_).available)));
  const fs::path partial = partial_of(folder);
  fs::remove_all(partial);
  fs::create_directory(partial);
  try {
    install(series, version, partial / "unpacked", partial);
  } catch (const CannotRun&) {
    fs::remove_all(partial);
    throw;
  }
  fs::remove_all(folder);
  fs::rename(partial / "unpacked", folder);
  fs::remove_all(partial);
}

fs::path Cache::get(const Series& series, const std::string& version) const {
  static std::list<Lock> in_use;
  fs::path folder = root_ / (series.package() + "-" + version);
  bool is_new = false;
  // Another cutape may remove it until the lock is held.
  while (!in_use.emplace_back(folder).take(LOCK_SH) || !holds_library(folder)) {
    if (fs::exists(folder) && std::exchange(is_new, true)) throw CannotRun("cannot open " + folder.string());
    fetch(series, version, folder);
    is_new = true;
  }
  // The cache may be another's, and read-only.
  std::error_code error;
  fs::last_write_time(folder, fs::file_time_type::clock::now(), error);
  if (is_new) trim(limit());
  return folder;
}

std::uint64_t Cache::limit() const {
  std::uint64_t bytes = 0;
  return std::ifstream(root_ / "limit") >> bytes ? bytes : default_limit;
}

void Cache::set_limit(std::uint64_t bytes) const {
  fs::create_directories(root_);
  if (!(std::ofstream(root_ / "limit") << bytes << '\n' << std::flush))
    throw BadInput(fmt::format("cannot write to {}: {}", root_.string(), std::strerror(errno)));
}

void Cache::trim(std::uint64_t bytes) const {
  // What a killed fetch has left.
  for (fs::path folder : folders_in(root_)) {
    if (folder.extension() != ".partial") continue;
    if (const Lock lock = lock_of(folder.replace_extension()); lock.take(LOCK_EX | LOCK_NB))
      fs::remove_all(partial_of(folder));
  }
  std::vector<Cached> kept = all();
  std::ranges::sort(kept, {}, &Cached::used);
  std::uint64_t total = 0;
  for (const Cached& each : kept) total += each.bytes();
  for (const Cached& each : kept) {
    if (total <= bytes) return;
    const Lock use(each.folder);
    const Lock fetching = lock_of(each.folder);
    if (!use.take(LOCK_EX | LOCK_NB) || !fetching.take(LOCK_EX | LOCK_NB)) continue;
    total -= std::min(total, each.bytes());
    fs::rename(each.folder, partial_of(each.folder));
    fs::remove_all(partial_of(each.folder));
    note_(fmt::format("removed {} {} from the cache", each.package, each.version));
  }
}

std::string folder_of(const std::string& libraries, const store::Trace& trace, const Cache::Listener& note) {
  const std::optional<Wish> wish = Wish::parse(libraries);
  if (!wish) return libraries;
  // "latest" must mean one release for the whole of a verb.
  static std::map<std::string, std::string> folders;
  if (const auto known = folders.find(libraries); known != folders.end()) return known->second;
  const Cache cache(note);
  const Series series = wish->series(cuda_of(trace));
  return folders[libraries] = cache.get(series, cache.resolve(*wish, series));
}

}  // namespace cutape::releases
