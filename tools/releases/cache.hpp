// The folder of fetched releases. Each is a folder PACKAGE-VERSION, which appears whole or not at all.
#pragma once

#include <functional>

#include "tools/releases/release.hpp"

namespace cutape::releases {

struct Cached {
  [[nodiscard]] std::uint64_t bytes() const;

  std::string package;
  std::string version;
  std::filesystem::path folder;
  std::filesystem::file_time_type used = {};
};

struct Known {
  std::vector<std::string> versions;
  bool is_cache_only = false;
};

class Cache {
 public:
  using Listener = std::function<void(std::string_view)>;

  explicit Cache(Listener note);

  [[nodiscard]] const std::filesystem::path& root() const { return root_; }
  // By package, and oldest first.
  [[nodiscard]] std::vector<Cached> all() const;
  [[nodiscard]] std::vector<std::string> cached_versions(const Series& series) const;
  // Those and the ones that pip offers, oldest first. If pip offers none, it says so and goes on with the
  // cache.
  [[nodiscard]] Known known_versions(const Series& series) const;
  // The newest version that meets the wish. Unless that is "latest", pip is asked only if the cache has none.
  [[nodiscard]] std::string resolve(const Wish& wish, const Series& series) const;

  // Fetches the release unless it is there. No other cutape removes it before this process ends.
  [[nodiscard]] std::filesystem::path get(const Series& series, const std::string& version) const;

  [[nodiscard]] std::uint64_t limit() const;
  void set_limit(std::uint64_t bytes) const;
  // Removes those that have gone unused for longest and are not in use, until the rest take at most `bytes`.
  void trim(std::uint64_t bytes) const;

 private:
  void fetch(const Series& series, const std::string& version, const std::filesystem::path& folder) const;

  std::filesystem::path root_;
  Listener note_;
};

// The folder for a --libs, which names a folder or a release. Only the user's own text can cause a download.
std::string folder_of(const std::string& libraries, const store::Trace& trace, const Cache::Listener& note);

}  // namespace cutape::releases
