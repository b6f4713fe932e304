#include "tools/rerun/release_trial.hpp"

#include <fmt/core.h>

#include "replay/search/sweep_plan.hpp"
#include "replay/search/timing.hpp"
#include "schema/problem/problem.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/strings.hpp"
#include "tools/rerun/candidates.hpp"

namespace cutape::rerun {
namespace {

using replay::Standing;
using replay::Verdict;

constexpr double check_seconds = 0.5;

Standing standing_of(const Comparison& result, const Options& options) {
  const replay::Trial& trial = result.trial;
  if (!replay::borrowed_text(trial, options.libraries).empty()) return Standing::skipped;
  if (trial.verdict == Verdict::passed) return Standing::good;
  const bool is_bad =
      result.recorded.succeeded() ? is_fault(trial.verdict) && !is_declined(trial) : result.reproduced;
  return is_bad ? Standing::bad : Standing::skipped;
}

std::string reason_of(const replay::Trial& trial, const Options& options) {
  const std::string borrowed = replay::borrowed_text(trial, options.libraries);
  return !borrowed.empty()                                         ? borrowed
         : trial.error.empty() && trial.verdict != Verdict::passed ? trial.status
                                                                   : first_line(trial.error);
}

// The request with the library's first choice in place of the job's. Nothing if the call has no such choice.
std::optional<replay::Request> default_request(replay::Request request) {
  const problem::Problem problem = problem::Problem::of(*request.call);
  if (problem.purpose != problem::Purpose::run || !problem.candidate.is_chosen()) return std::nullopt;
  if (problem.graph() != nullptr)
    request.drops_choice = true;
  else if (problem.as<problem::LtMatmul>() != nullptr)
    request.call = request.call->with("algo", {});
  else
    return std::nullopt;
  return request;
}

}  // namespace

Verdict verdict_on_release(const replay::Trial& trial) {
  return is_declined(trial) ? Verdict::unsupported : trial.verdict;
}

std::string verdict_text(const replay::Trial& trial) {
  return name_of(verdict_on_release(trial)) +
         (trial.engine.empty() ? "" : ", " + replay::CandidateName::parse(trial.engine).text());
}

ReleaseTrial try_release(const store::Trace& trace, const Target& target, const Options& options) {
  Replayer replayer(trace, options);
  replay::Request request = request_for(trace, target, options);
  request.check_seconds = check_seconds;
  const std::optional<replay::Request> usual = default_request(request);
  ReleaseTrial found{
      Standing::skipped, "",
      replayer.run(target,
                   usual && target.outcome.succeeded() ? request.with_candidate(request.call) : request)};
  // Knobs and tiles change from release to release, more often than numbers do.
  if (usual && (found.result.trial.fidelity() != replay::Fidelity::exact ||
                (is_declined(found.result.trial) && !found.result.reproduced)))
    found.result = run_candidate(replayer, target, request, replay::CandidateName::of(*request.call))
                       .value_or(found.result);
  found.standing = standing_of(found.result, options);
  found.reason = reason_of(found.result.trial, options);
  if (!usual) return found;
  const Comparison& other = found.by_default.emplace(replayer.run(target, *usual));
  const Standing standing = standing_of(other, options);
  found.is_default_bad = standing == Standing::bad;
  // The default speaks for a release that lacks the job's candidate, and not for one that could not judge it.
  if ((found.standing == Standing::skipped && is_declined(found.result.trial)) ||
      (found.standing != Standing::bad && found.is_default_bad)) {
    found.standing = standing;
    found.reason = reason_of(other.trial, options);
  }
  return found;
}

ReleaseTrial time_release(const store::Trace& trace, const Target& target, const Options& options,
                          Replayer& baseline, double ratio) {
  Replayer replayer(trace, options);
  const replay::Request own = request_for(trace, target, options);
  const replay::Request request = default_request(own).value_or(own);
  replay::Times times;
  replay::Times usual;
  for (;;) {
    const replay::Trial before = baseline.run(target, request).trial;
    if (before.gpu_us < 0) throw CannotRun("the call cannot be timed on the good release: " + before.error);
    Comparison result = replayer.run(target, request);
    if (standing_of(result, options) != Standing::good)
      return {Standing::skipped, reason_of(result.trial, options), std::move(result)};
    usual.us.push_back(before.gpu_us);
    times.us.push_back(result.trial.gpu_us);
    if (std::ssize(times.us) < replay::deciding_turns) continue;
    result.trial.gpu_us = times.median();
    // Times that are too noisy to show a slowdown do not show its absence either.
    const Standing unless_bad = times.median() > ratio * usual.median() ? Standing::skipped : Standing::good;
    return {is_slower(times, usual, ratio) ? Standing::bad : unless_bad,
            fmt::format("{} against {}", duration_text(times.median() * 1e3),
                        duration_text(usual.median() * 1e3)),
            std::move(result)};
  }
}

}  // namespace cutape::rerun
