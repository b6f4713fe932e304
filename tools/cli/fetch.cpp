#include <fmt/core.h>

#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/releases/cache.hpp"

namespace cutape::cli {

int fetch(const FetchOptions& options) {
  std::vector<releases::Wish> wishes;
  for (const std::string& text : options.releases) {
    const std::optional<releases::Wish> wish = releases::Wish::parse(text);
    if (!wish) throw BadInput(fmt::format("'{}' is no release; write one as cudnn==9.24", text));
    wishes.push_back(*wish);
  }
  const int cuda = options.trace.empty() ? options.cuda : releases::cuda_of(store::Trace(options.trace));
  const releases::Cache cache(print_note);
  if (const auto limit = size_option("--limit", options.limit)) cache.set_limit(*limit);
  if (options.clear || !options.limit.empty()) cache.trim(options.clear ? 0 : cache.limit());
  std::vector<std::string> folders;
  for (const releases::Wish& wish : wishes) {
    const releases::Series series = wish.series(cuda);
    folders.push_back(cache.get(series, cache.resolve(wish, series)));
  }

  Json listed = Json::array();
  std::vector<Row> rows;
  std::uint64_t total = 0;
  for (const releases::Cached& each : cache.all()) {
    const std::uint64_t bytes = each.bytes();
    listed.push_back({{"package", each.package},
                      {"version", each.version},
                      {"folder", each.folder.string()},
                      {"bytes", bytes}});
    rows.push_back({each.package, each.version, size_text(bytes)});
    total += bytes;
  }
  if (options.json) {
    print_json({{"folders", folders},
                {"cache", cache.root().string()},
                {"limit", cache.limit()},
                {"releases", listed}});
    return done;
  }
  if (!rows.empty()) print_table({"PACKAGE", "VERSION", ">SIZE"}, rows);
  print(fmt::format("{} holds {}: {} of at most {}", cache.root().string(),
                    counted(std::ssize(rows), "release"), size_text(total), size_text(cache.limit())));
  return done;
}

}  // namespace cutape::cli
