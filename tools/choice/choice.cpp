#include "tools/choice/choice.hpp"

#include <algorithm>

#include "schema/journal/selection.hpp"
#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"
#include "tools/diagnose/diagnose.hpp"

namespace cutape::choice {
namespace {

using store::Outcome;

// Whether the call is a heuristic, a search or a plan for a problem, and not the clean-up after one.
bool is_about_a_problem(const Node& call) {
  const problem::Problem problem = problem::Problem::of(call);
  return (problem.graph() != nullptr || problem.convolution() != nullptr ||
          problem.as<problem::LtMatmul>() != nullptr) &&
         problem.function->effect != api::Effect::destroy;
}

Choice last_of_interest(const store::Trace& trace) {
  std::vector<const Outcome*> calls;
  for (const Outcome& outcome : trace.outcomes()) calls.push_back(&outcome);
  std::ranges::stable_sort(calls, std::greater(), [](const Outcome* outcome) {
    return std::tuple(!outcome->is_warm_up, !outcome->nested, outcome->category == "compute",
                      outcome->last_ns);
  });
  const Outcome& last = *calls.front();
  if (last.category == "compute") return {last, "nothing failed, so the last compute call"};
  for (const Outcome* outcome : calls) {
    if (outcome->nested == last.nested && !outcome->is_warm_up &&
        is_about_a_problem(*trace.node(outcome->call)))
      return {*outcome, "nothing failed or was computed, so the last question about a problem"};
  }
  return {last, "nothing failed, so the last call"};
}

int weight(const Outcome& outcome) {
  if (outcome.is_warm_up) return -1;
  if (!outcome.status) return 3;
  if (outcome.really_failed()) return 2;
  return outcome.succeeded() ? 1 : 0;
}

}  // namespace

Outcome worst_outcome(const store::Trace& trace, Digest call) {
  const Outcome* best = nullptr;
  for (const Outcome& outcome : trace.outcomes()) {
    if (outcome.call == call && (best == nullptr || weight(outcome) > weight(*best))) best = &outcome;
  }
  if (best == nullptr)
    throw BadInput(trace.path().string() + " is damaged: call " + call_id(call) + " has no outcome");
  return *best;
}

std::vector<Digest> warm_ups(const store::Trace& trace) {
  std::vector<Digest> calls;
  for (const Outcome& outcome : trace.outcomes()) {
    if (outcome.is_warm_up && worst_outcome(trace, outcome.call).is_warm_up &&
        std::ranges::count(calls, outcome.call) == 0)
      calls.push_back(outcome.call);
  }
  return calls;
}

Choice choose_call(const store::Trace& trace, const std::string& prefix) {
  if (!prefix.empty()) {
    const journal::Selector named(prefix);
    return {worst_outcome(trace, trace.find_call(named.pattern)), "", named.occurrence};
  }
  return choose_by_findings(trace, diagnose::diagnose(trace));
}

std::vector<Choice> also_accused(const store::Trace& trace, const std::vector<diagnose::Finding>& findings,
                                 Digest call) {
  std::vector<Choice> others;
  std::set<Digest> seen = {0, call};
  const auto add = [&](Digest other, std::int64_t occurrence) {
    if (seen.insert(other).second) others.push_back({worst_outcome(trace, other), "", occurrence});
  };
  for (const diagnose::Finding& finding : findings) {
    if (finding.accuses_library()) add(finding.call, finding.occurrence);
    for (const auto& [other, occurrence] : finding.also_accuses) add(other, occurrence);
  }
  return others;
}

Choice choose_by_findings(const store::Trace& trace, const std::vector<diagnose::Finding>& findings) {
  const std::vector<Outcome>& all = trace.outcomes();
  if (all.empty()) throw BadInput(trace.path().string() + " holds no calls: " + trace.why_no_calls());
  for (const diagnose::Finding& finding : findings) {
    if (finding.call == 0 || finding.severity == diagnose::Severity::note) continue;
    return {worst_outcome(trace, finding.call), "the call of the first finding, " + finding.rule,
            finding.occurrence};
  }
  // Pick the first failure, since later failures tend to follow from it. Nested failures come last, since
  // each is part of its outer call.
  for (const bool nested : {false, true}) {
    const auto failure = std::ranges::find_if(
        all, [&](const Outcome& outcome) { return outcome.really_failed() && outcome.nested == nested; });
    if (failure != all.end())
      return {*failure, failure->status ? "the first real failure" : "the call that never returned"};
  }
  if (const std::vector<store::Event> inspected = trace.inspected_events(); !inspected.empty())
    return {worst_outcome(trace, inspected.front().call), "nothing failed, so the first captured call"};
  return last_of_interest(trace);
}

}  // namespace cutape::choice
