#include "tools/diagnose/paired_times.hpp"

#include <algorithm>
#include <cmath>

#include "schema/problem/problem.hpp"

namespace cutape::diagnose {

PairedTimes paired_times(const store::Trace& good, const store::Trace& bad) {
  PairedTimes found;
  std::map<std::pair<std::string, Digest>, PairedTime> by_problem;
  for (const int run : {0, 1}) {
    const store::Trace& trace = run == 0 ? good : bad;
    std::map<Digest, double> us;
    for (const store::Timing& each : trace.timings()) {
      if (!each.is_exact || !each.is_at_home || !each.gpu_ns) continue;
      us.try_emplace(each.call, static_cast<double>(*each.gpu_ns) / 1e3);
      found.gpus.at(run) = each.gpu;
    }
    for (const store::Outcome& outcome : trace.outcomes()) {
      if (!outcome.succeeded() || outcome.nested || !us.contains(outcome.call)) continue;
      const problem::Problem problem = problem::Problem::of(*trace.node(outcome.call));
      PairedTime& pair = by_problem[{outcome.function, problem.arguments_digest()}];
      pair.subject = outcome.function + " " + problem.summary_of_problem();
      pair.us.at(run) += us[outcome.call] * static_cast<double>(outcome.count);
      pair.count.at(run) += outcome.count;
    }
  }
  for (auto& [problem, pair] : by_problem) {
    if (pair.count[0] <= 0 || pair.count[1] <= 0) continue;
    for (const int run : {0, 1}) pair.us.at(run) /= static_cast<double>(pair.count.at(run));
    found.problems.push_back(std::move(pair));
  }
  std::ranges::stable_sort(found.problems, std::greater(), [](const PairedTime& pair) {
    return std::fabs(pair.us[1] - pair.us[0]) * static_cast<double>(pair.count[1]);
  });
  return found;
}

}  // namespace cutape::diagnose
