#include "tools/share/report/times.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace cutape::report {
namespace {

using nlohmann::json;

constexpr std::size_t most_calls = 40;
constexpr std::size_t most_sides = 8;

struct TimedCall {
  std::string summary;
  std::int64_t count = 0;
  double longest_us = 0;  // of all its occurrences, on any side
  bool is_notable = false;
  bool is_nested = false;  // its time is part of its caller's
  json cells = json::array();
};

}  // namespace

json times_json(const store::Trace& trace) {
  std::map<Digest, TimedCall> calls;
  for (const store::Outcome& outcome : trace.outcomes()) {
    calls[outcome.call].summary = outcome.summary;
    calls[outcome.call].count += outcome.count;
    calls[outcome.call].is_nested = outcome.nested;
  }
  json sides = json::array();
  std::optional<std::int64_t> side;
  std::string gpu;
  for (const store::Timing& each : trace.timings()) {
    if (side != each.side && sides.size() == most_sides) break;
    if (side != each.side) sides.push_back({{"conclusion", each.conclusion}, {"substituted", 0}});
    side = each.side;
    if (!each.is_exact) sides.back()["substituted"] = sides.back()["substituted"].get<int>() + 1;
    const auto call = calls.find(each.call);
    if (call == calls.end()) continue;
    if (each.gpu_ns) gpu = each.gpu;
    TimedCall& timed = call->second;
    const double us = static_cast<double>(each.gpu_ns.value_or(0)) / 1e3;
    timed.longest_us = std::max(timed.longest_us, us * static_cast<double>(timed.count));
    timed.is_notable = timed.is_notable || each.verdict != "passed" || each.change == "slower";
    timed.cells.push_back({{"side", sides.size() - 1},
                           {"release", each.release},
                           {"us", us},
                           {"verdict", each.verdict},
                           {"change", each.change}});
  }
  std::vector<std::pair<Digest, TimedCall>> ranked(calls.begin(), calls.end());
  std::erase_if(ranked, [](const auto& each) { return each.second.cells.empty(); });
  const std::size_t total = ranked.size();
  std::erase_if(ranked, [](const auto& each) { return each.second.is_nested && !each.second.is_notable; });
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) {
    return std::pair(each.second.is_notable, each.second.longest_us);
  });
  ranked.resize(std::min(ranked.size(), most_calls));
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& each) { return each.second.longest_us; });
  json rows = json::array();
  for (const auto& [call, timed] : ranked)
    rows.push_back({{"call", call_id(call)},
                    {"summary", timed.summary},
                    {"count", timed.count},
                    {"cells", timed.cells}});
  return {{"sides", sides}, {"gpu", gpu}, {"calls", rows}, {"total", total}};
}

}  // namespace cutape::report
