#include <fmt/core.h>

#include "schema/model/error.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/diagnose/difference.hpp"

namespace cutape::cli {

int diff(const DiffOptions& options) {
  const auto found = diagnose::differences(store::Trace(options.good), store::Trace(options.bad));
  Json list = Json::array();
  std::map<std::string, std::int64_t> of_kind;
  constexpr std::int64_t shown_of_kind = 8;
  for (const auto& [kind, subject, good, bad] : found) {
    list.push_back({{"kind", kind}, {"subject", subject}, {"good", good}, {"bad", bad}});
    if (options.json || ++of_kind[kind] > shown_of_kind) continue;
    print(fmt::format("{}: {}", kind, subject));
    print_field("good", good);
    print_field("bad", bad);
  }
  for (const auto& [kind, count] : of_kind) {
    if (count > shown_of_kind)
      print(fmt::format("and {} more of kind '{}' with --json", count - shown_of_kind, kind));
  }
  if (options.json) print_json({{"differences", list}});
  if (!options.json && found.empty())
    print("The two runs have the same libraries, driver, GPU, environment, algorithms, statuses and counts.");
  return found.empty() ? done : problem_found;
}

}  // namespace cutape::cli
