#include "tools/divergence/divergence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "schema/problem/problem.hpp"
#include "schema/text/quantities.hpp"
#include "tools/diagnose/episodes.hpp"
#include "tools/divergence/processes.hpp"

namespace cutape::divergence {
namespace {

std::vector<Value> facts_of(const Run& run, std::string_view type) {
  std::vector<Value> found;
  for (const NodeRef& fact : run.trace.facts(run.process.id)) {
    if (fact->type() == type) found.push_back(Value::tree(fact));
  }
  std::ranges::stable_sort(found, {}, [](const Value& fact) { return fact["context"].as_integer(); });
  return found;
}

// The first iteration of each damage. A warm-up shifts iterations, so they do not tell one from another.
using Damage = std::map<std::string, std::int64_t>;

// Nothing if the run was not watched.
std::optional<Damage> damage_in(const store::Trace& trace) {
  if (std::ranges::all_of(trace.processes(), [&](const store::Process& each) {
        return facts_of({trace, each}, "watch").empty();
      }))
    return std::nullopt;
  const std::vector<diagnose::Inspected> inspections = diagnose::inspected_calls(trace);
  Damage found;
  for (const diagnose::Damaged& each : diagnose::episodes_of(inspections)) {
    if (!each.is_serious()) continue;
    const store::Process& process = trace.process(each.inspected->event.process);
    diagnose::Layer layer(each.inspected->details["stack"]);
    const std::int64_t iteration = std::exchange(layer.iteration, 0);
    found.try_emplace(fmt::format("NaN or Inf {} {}{}{}", each.is_received() ? "going into" : "from",
                                  problem::Problem::of(*each.inspected->call).summary_of_problem(),
                                  process.rank ? fmt::format(" on rank {}", *process.rank) : "",
                                  layer.text().empty() ? "" : " in " + layer.text()),
                      iteration);
  }
  return found;
}

void add_lone_damage(const Both<const Damage*>& damage, std::size_t side, const store::Trace& other,
                     Values& values) {
  const bool was_killed = std::ranges::any_of(
      other.processes(), [](const store::Process& each) { return each.signal || !each.exit_code; });
  for (const auto& [text, iteration] : *damage.at(side)) {
    if (damage.at(1 - side)->contains(text)) continue;
    values.damage.push_back(
        fmt::format("only {} has {}{}{}", run_names.at(side), text,
                    iteration > 0 ? fmt::format(", iteration {}", iteration) : "",
                    was_killed ? "; the other was cut short, and may not have got there" : ""));
  }
}

// Returns whether both runs were watched.
bool compare_damage(const Both<const store::Trace*>& traces, Values& values) {
  const std::optional<Damage> good = damage_in(*traces[0]);
  const std::optional<Damage> bad = damage_in(*traces[1]);
  if (good.has_value() != bad.has_value())
    values.compared.push_back(fmt::format("only {} was watched for NaN and Inf", run_names.at(good ? 0 : 1)));
  if (!good || !bad) return false;
  add_lone_damage({&*good, &*bad}, 0, *traces[1], values);
  add_lone_damage({&*good, &*bad}, 1, *traces[0], values);
  for (const auto& [text, iteration] : *good) {
    const auto other = bad->find(text);
    if (other == bad->end()) continue;
    values.compared.push_back(fmt::format(
        "both runs have {}{}", text,
        iteration == other->second
            ? ""
            : fmt::format(": from iteration {} in the good and {} in the bad", iteration, other->second)));
  }
  if (good->empty() && bad->empty())
    values.compared.emplace_back("--watch found no damage that matters in either run");
  return true;
}

struct Fingerprinted {
  bool exists = false;
  bool agrees = false;  // at every call that both runs made
};

Fingerprinted compare_contexts(const Both<Run>& runs, const std::string& label, Values& values) {
  const Both<std::vector<Value>> facts = {facts_of(runs[0], "fingerprints"),
                                          facts_of(runs[1], "fingerprints")};
  const std::size_t shared = std::min(facts[0].size(), facts[1].size());
  bool agrees = shared > 0 && facts[0].size() == facts[1].size();
  for (std::size_t context = 0; context < shared; ++context) {
    const std::string own =
        shared == 1 ? label
                    : fmt::format("{}{}CUDA context {}", label, label.empty() ? "" : ", ", context + 1);
    agrees = compare_fingerprints(runs, {facts[0][context], facts[1][context]}, own, values) && agrees;
  }
  if (shared > 1) values.compared.emplace_back("CUDA contexts were paired in the order of their first use");
  for (std::size_t side = 0; side < 2; ++side) {
    const char* run = run_names.at(side);
    if (facts.at(side).size() > shared)
      values.compared.push_back(fmt::format(
          fmt::runtime(shared == 0 ? "only {} has fingerprints" : "{} used more CUDA contexts"), run));
    for (const Value& gap : facts_of(runs.at(side), "unexamined")) {
      values.compared.push_back(fmt::format("in {}, {}", run, gap["text"].bytes));
      agrees = false;
    }
  }
  return {shared > 0, agrees};
}

}  // namespace

Divergence divergence_at(const Run& run, Digest call, const Value& stack) {
  Divergence found;
  found.call = call;
  found.function = "call " + call_id(call);
  if (run.trace.has_call(call)) {
    found.function = run.trace.node(call)->type();
    found.summary = problem::Problem::of(*run.trace.node(call)).summary();
  }
  found.layer = diagnose::Layer(stack);
  found.source = diagnose::source_line(run.trace, stack);
  return found;
}

void add_explanation(const Explanation& explanation, Divergence& divergence) {
  divergence.cause = explanation.cause;
  divergence.evidence = explanation.reasons;
  const std::string& tensor = divergence.tensor;
  switch (explanation.cause) {
    case Cause::input:
      divergence.message = explanation.reasons.empty()
                               ? fmt::format(
                                     "The input {} of this call differs, and it came from outside the "
                                     "compared calls: the data, or another kernel.",
                                     tensor)
                               : fmt::format(
                                     "The output {} of this call differs, and not all that the call was "
                                     "given is known to be equal.",
                                     tensor);
      break;
    case Cause::algorithm:
      divergence.message = fmt::format(
          "This call had equal inputs, but was computed in another way, and its output {} differs.", tensor);
      break;
    case Cause::nondeterministic:
      divergence.message =
          fmt::format("The very same call had equal inputs, and its output {} differs.", tensor);
      break;
    case Cause::sequence:
      divergence.message = "The runs made different calls from here on.";
      break;
  }
  const auto& [good, bad] = divergence.capture;
  if (good.empty()) return;
  divergence.next =
      good == bad
          ? fmt::format("record both runs again with --capture {}, and diff those", good)
          : fmt::format(
                "record the good run again with --capture {} and the bad with --capture {}, and diff those",
                good, bad);
}

Values compare_values(const store::Trace& good, const store::Trace& bad) {
  Values values;
  const std::vector<Both<Run>> pairs = paired_processes({&good, &bad}, values.compared);
  std::vector<Fingerprinted> prints;
  for (const Both<Run>& runs : pairs)
    prints.push_back(compare_contexts(runs, pairs.size() > 1 ? runs[0].process.label() : "", values));
  std::int64_t captures = 0;
  for (std::size_t at = 0; at < pairs.size(); ++at)
    captures += compare_captures(pairs[at], prints[at].agrees, values);
  if (captures > 0)
    values.compared.push_back(
        fmt::format("the tensors of {} were compared", counted(captures, "captured call")));
  const bool was_watched = compare_damage({&good, &bad}, values);
  if (pairs.empty())
    values.compared.emplace_back("values were not compared, since no process has a partner in the other run");
  else if (std::ranges::none_of(prints, &Fingerprinted::exists) && captures == 0)
    values.compared.push_back(
        fmt::format("values were not compared{}; record both runs with --fingerprint for that",
                    was_watched ? " otherwise" : ""));
  std::set<std::string> said;
  std::erase_if(values.compared, [&](const std::string& line) { return !said.insert(line).second; });
  return values;
}

}  // namespace cutape::divergence
