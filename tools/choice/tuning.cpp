#include "tools/choice/tuning.hpp"

#include <algorithm>

#include "schema/problem/problem.hpp"

namespace cutape::choice {
namespace {

struct Tried {
  const store::Outcome* outcome;
  problem::Candidate candidate;
};

// Whether the calls are what a timing loop leaves when it keeps none: each candidate in its turn, as often as
// the others and more than once. XLA's loop does, where a kernel of its own wins.
bool is_timing_loop(const std::vector<Tried>& all, std::size_t rivals) {
  const auto breaks_step = [](const Tried& one, const Tried& next) {
    return one.outcome->count != next.outcome->count || one.outcome->last_ns > next.outcome->first_ns;
  };
  return rivals == all.size() && all.front().outcome->count > 1 &&
         std::ranges::adjacent_find(all, breaks_step) == all.end();
}

// Of one problem's calls. They are in the order of their last runs, as are all the job's `computations`.
std::vector<Digest> losers_among(const std::vector<Tried>& all,
                                 const std::vector<const store::Outcome*>& computations,
                                 std::int64_t processes) {
  constexpr std::size_t fewest_rivals = 3;
  constexpr std::int64_t most_timed_runs = 32;
  std::set<problem::Candidate> rivals;
  for (const Tried& each : all) rivals.insert(each.candidate);
  if (rivals.size() < fewest_rivals) return {};
  const bool has_winner = !is_timing_loop(all, rivals.size());
  const auto later = std::ranges::find(computations, all.back().outcome);
  const store::Outcome& going_on =
      has_winner ? **later
                 : **std::ranges::max_element(later, computations.end(), {}, &store::Outcome::count);
  std::vector<Digest> losers;
  for (const auto& [outcome, candidate] : all) {
    const bool is_brief = outcome->count < going_on.count && outcome->count <= most_timed_runs * processes;
    // A candidate that runs on every step lives about as long as the winner.
    const bool is_early = outcome->last_ns - outcome->first_ns < going_on.last_ns - outcome->last_ns;
    if (is_brief && is_early && !(has_winner && candidate == all.back().candidate))
      losers.push_back(outcome->call);
  }
  return losers;
}

}  // namespace

std::set<Digest> discarded_candidates(const store::Trace& trace) {
  std::vector<const store::Outcome*> computations;
  for (const store::Outcome& outcome : trace.outcomes()) {
    if (outcome.category == "compute" && !outcome.is_warm_up && outcome.succeeded())
      computations.push_back(&outcome);
  }
  std::ranges::stable_sort(computations, {}, &store::Outcome::last_ns);
  std::map<Digest, std::vector<Tried>> by_problem;
  for (const store::Outcome* outcome : computations) {
    const problem::Problem problem = problem::Problem::of(*trace.node(outcome->call));
    if (problem.candidate.is_chosen()) by_problem[problem.key].push_back({outcome, problem.candidate});
  }
  std::set<Digest> discarded;
  for (const auto& [key, all] : by_problem) {
    for (const Digest call : losers_among(all, computations, std::ssize(trace.processes())))
      discarded.insert(call);
  }
  for (const store::Outcome& outcome : trace.outcomes()) {
    if (outcome.really_failed()) discarded.erase(outcome.call);
  }
  return discarded;
}

}  // namespace cutape::choice
