#include "replay/search/sweep_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/model/encoding.hpp"
#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"

namespace cutape::replay {
namespace {

struct Release {
  std::string folder;
  std::string version;
  std::vector<NodeRef> candidates = {};
  std::optional<std::string> why_unlisted = std::nullopt;
};

Release list_candidates(const std::string& folder, Request request, const RunCall& run) {
  request.lists_candidates = true;
  const Trial trial = run(folder, request);
  if (trial.verdict == Verdict::cannot_run) throw CannotRun("cannot sweep: " + trial.error);
  if (const std::string borrowed = borrowed_text(trial, folder); !borrowed.empty())
    throw CannotRun("cannot sweep: " + borrowed);
  Release release{folder, trial.machine.library_version, candidates_in(trial)};
  if (trial.verdict != Verdict::passed) release.why_unlisted = name_of(trial.verdict) + ", " + trial.error;
  return release;
}

// `asked` is the job's own call, and `request` is for its compute form.
void add_trials(std::vector<PlannedTrial>& trials, const NodeRef& asked, const Request& request,
                const Release& release, const Release& home) {
  const auto add = [&](const Request& each, const CandidateName& name, bool is_jobs_choice) {
    trials.push_back({release.folder, release.version, each, name, is_jobs_choice});
  };
  const bool is_graph = problem::Problem::of(*request.call).as<problem::GraphCall>() != nullptr;
  const bool was_made = asked->digest() == request.call->digest();
  const bool has_choice = was_made || !CandidateName::of(*asked).is_default();
  Request candidate = request.with_candidate(request.call);
  candidate.recorded_version = home.version;
  Request own = was_made ? request : candidate;
  own.recorded_version = has_choice ? request.recorded_version : home.version;
  own.keeps_choice = own.keeps_choice || release.version == request.recorded_version;
  const CandidateName choice = has_choice ? CandidateName::of(*request.call) : CandidateName{};
  if (has_choice || (is_graph && &release != &home)) add(own, choice, has_choice);
  if (is_graph && &release != &home) return;
  // A choice that was refused may only have been given too little workspace, so it is tried again.
  const bool is_choice_tried =
      (!was_made || request.recorded_success) && (!is_graph || home.version == request.recorded_version);
  for (const NodeRef& each : home.candidates) {
    candidate.call = each;
    const CandidateName name = CandidateName::of(*each);
    if (name != choice || !is_choice_tried) add(candidate, name, false);
  }
}

}  // namespace

std::vector<NodeRef> candidates_in(const Trial& trial) {
  std::vector<NodeRef> calls;
  for (const std::string& encoded : trial.candidates) calls.push_back(decode_tree(encoded));
  return calls;
}

std::string borrowed_text(const Trial& trial, const std::string& folder) {
  if (folder.empty() || trial.foreign_parts.empty()) return {};
  return fmt::format("{} was loaded, which is not in {}", trial.foreign_parts.front(), folder);
}

void PlannedTrial::relabel(Trial& trial) const {
  if (is_declined(trial)) trial.verdict = Verdict::unsupported;
  if (std::string borrowed = borrowed_text(trial, folder); !borrowed.empty()) {
    trial.verdict = Verdict::cannot_run;
    trial.error = std::move(borrowed);
  }
  // A worker that crashed early may not have said which release it has.
  trial.machine.library_version = release;
}

SweepPlan plan_sweep(const Request& job, const NodeRef& computation, std::vector<std::string> folders,
                     const RunCall& run) {
  Request request = job;
  request.call = computation;
  if (folders.empty()) folders.emplace_back();
  std::vector<Release> releases;
  for (const std::string& folder : folders) {
    Release release = list_candidates(folder, request, run);
    const auto twin = std::ranges::find(releases, release.version, &Release::version);
    if (twin != releases.end())
      throw BadInput(
          fmt::format("--libs {} and {} both hold release {}", twin->folder, folder, twin->version));
    releases.push_back(std::move(release));
  }
  std::ranges::stable_partition(releases,
                                [&](const Release& each) { return each.version == job.recorded_version; });
  const Release& home = releases.front();
  SweepPlan plan{{}, home.folder, home.why_unlisted};
  for (const Release& release : releases) add_trials(plan.trials, job.call, request, release, home);
  return plan;
}

}  // namespace cutape::replay
