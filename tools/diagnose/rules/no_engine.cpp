// Every engine or algorithm that the job tried declined the problem.

#include <fmt/format.h>

#include <algorithm>

#include "schema/text/strings.hpp"
#include "tools/diagnose/diagnose.hpp"
#include "tools/diagnose/refusals.hpp"
#include "tools/diagnose/rules.hpp"

namespace cutape::diagnose {
namespace {

// One finding for each problem, in the order of the problems' descriptions.
using ByProblem = std::map<std::pair<std::string, Digest>, Finding>;

Finding& finding_for(ByProblem& by_problem, const Evidence& evidence, const Case& declined) {
  const store::Outcome& outcome = declined.outcome;
  const std::string problem = declined.problem->description();
  // A log need not name its GPU.
  const bool has_gpu = !evidence.process.gpus.empty() || evidence.process.is_logged();
  return by_problem
      .try_emplace(
          {problem, declined.problem->key},
          Finding{Severity::error,
                  !has_gpu                     ? Fault::resources
                  : declined.lacking().empty() ? Fault::library
                                               : Fault::unknown,
                  fmt::format("Nothing that the job tried can run {}{}.", problem,
                              has_gpu ? "" : "; no GPU was seen, and without one every engine declines"),
                  {},
                  evidence.replay(declined, " --libs ANOTHER_RELEASE"),
                  outcome.call})
      .first->second;
}

// cuDNN's text has a paragraph for each engine: a line of JSON, then the reasons, innermost first.
std::vector<std::string> declined_engines(std::string_view text) {
  constexpr std::string_view marker = "{\"engineId\":";
  std::vector<std::string> lines = {"the heuristic returned no candidate"};
  for (std::size_t at = text.find(marker); at != std::string_view::npos; at = text.find(marker, at + 1)) {
    const std::string reason = after(text.substr(at, text.find(marker, at + 1) - at), "Reason: ");
    const std::string line =
        fmt::format("engine {}: {}", std::atoi(std::string(text.substr(at + marker.size(), 8)).c_str()),
                    first_line(reason));
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return lines;
}

// A graph from cudnn-frontend's JSON may never have passed the library's own checks.
void blame_the_arguments_if_invalid(Finding& finding, const Evidence& evidence, const Case& heuristic) {
  const std::vector<std::string> violations = heuristic.problem->violations(false);
  if (violations.empty() || !heuristic.is_understood()) return;
  finding.fault = Fault::arguments;
  finding.evidence.insert(finding.evidence.begin(), violations.begin(), violations.end());
  finding.next = evidence.command("show", heuristic.outcome.call);
}

// No release lifts the limits of an algorithm, but another algorithm may not have them.
void blame_the_choice_if_documented(Finding& finding, const std::vector<const Case*>& declined) {
  bool explains_all = true;
  for (const Case* each : declined) {
    const std::vector<std::string> limits = each->problem->limits_of_candidate();
    explains_all = explains_all && !limits.empty();
    for (const std::string& limit : limits) {
      if (std::ranges::count(finding.evidence, limit) == 0) finding.evidence.push_back(limit);
    }
  }
  if (!explains_all) return;
  finding.fault = Fault::arguments;
  finding.next = "keep within that limit, or let cuDNN's heuristic choose the algorithm";
}

}  // namespace

Findings no_engine(const Evidence& evidence) {
  ByProblem by_problem;
  std::map<ByProblem::key_type, std::vector<const Case*>> declined_by_problem;
  for (const Case& each : evidence.failures) {
    const auto* backend = each.problem->as<problem::GraphCall>();
    const bool is_candidate = each.problem->purpose == problem::Purpose::finalize && backend != nullptr &&
                              backend->is_about_an_engine();
    const bool is_heuristic =
        backend != nullptr && backend->subject == problem::GraphCall::Subject::heuristic;
    const bool is_choice =
        each.status_has("NOT_SUPPORTED") &&
        (each.outcome.category == "query" || is_heuristic || each.problem->candidate.is_chosen());
    if (each.outcome.nested || each.on_dead_context() || !(is_candidate || is_choice) ||
        explanation_of(evidence.found, each.outcome) != nullptr)
      continue;
    const std::string candidate = each.problem->candidate.full_text();
    Finding& finding = finding_for(by_problem, evidence, each);
    declined_by_problem[{each.problem->description(), each.problem->key}].push_back(&each);
    finding.also_explains.push_back(each.outcome.call);
    finding.evidence.push_back(
        fmt::format("{}: {}{}", candidate.empty() ? each.outcome.function : candidate,
                    each.outcome.status.value_or("never returned"),
                    each.outcome.message.empty() ? "" : ", " + first_line(each.outcome.message)));
  }
  for (const auto& [problem, declined] : declined_by_problem)
    blame_the_choice_if_documented(by_problem.at(problem), declined);
  const std::optional<Case> heuristic = by_problem.empty() ? last_empty_heuristic(evidence) : std::nullopt;
  if (heuristic && std::ranges::count(evidence.found, heuristic->outcome.call, &Finding::call) == 0) {
    Finding& finding = finding_for(by_problem, evidence, *heuristic);
    finding.evidence = declined_engines(heuristic->details["message"].bytes);
    blame_the_arguments_if_invalid(finding, evidence, *heuristic);
  }
  Findings findings;
  for (auto& [problem, finding] : by_problem) findings.push_back(std::move(finding));
  return findings;
}

}  // namespace cutape::diagnose
