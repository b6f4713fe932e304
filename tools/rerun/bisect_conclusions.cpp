// Says what follows from a bisection, and what does not.

#include <fmt/format.h>

#include <algorithm>

#include "tools/rerun/bisecting.hpp"

namespace cutape::rerun {
namespace {

using replay::Standing;

// The releases between the two ends of a boundary were skipped, so the change may lie in any of them.
std::string doubt_between(const BisectRun& run, int before, int after) {
  if (after <= before + 1) return {};
  return fmt::format(", or else {}, which could not be judged",
                     fmt::join(run.versions.begin() + before + 1, run.versions.begin() + after, " or "));
}

std::string beginning_of(const BisectRun& run) {
  const std::string first = run.version(run.found.first_bad);
  if (run.found.last_good && run.found.first_bad)
    return fmt::format("last good {}, first bad {}{}", run.version(run.found.last_good), first,
                       doubt_between(run, *run.found.last_good, *run.found.first_bad));
  return fmt::format("first bad {}, {}", first,
                     run.found.first_bad == 0 ? "and no older one is known here"
                                              : "and no older one that was tried is good");
}

std::string end_of(const BisectRun& run) {
  int last_bad = 0;
  for (const auto& [at, trial] : run.trials) last_bad = trial.standing == Standing::bad ? at : last_bad;
  if (run.found.first_fixed)
    return "first fixed " + run.version(run.found.first_fixed) +
           doubt_between(run, last_bad, *run.found.first_fixed);
  return last_bad == run.trials.rbegin()->first
             ? fmt::format("not fixed in {}, the newest that was tried", run.version(last_bad))
             : "no newer release that was tried is good";
}

// The first release from which the job's candidate is still bad, but the library's own choice no longer is.
std::optional<int> first_avoiding(const BisectRun& run) {
  bool was_chosen = false;
  for (const auto& [at, trial] : run.trials) {
    if (was_chosen && trial.standing == Standing::bad && trial.by_default &&
        trial.by_default->trial.verdict == replay::Verdict::passed)
      return at;
    was_chosen = was_chosen || trial.is_default_bad;
  }
  return std::nullopt;
}

std::string standing_text(const ReleaseTrial& trial, const std::string& version) {
  if (trial.standing == Standing::good) return "passes in " + version;
  if (trial.standing == Standing::skipped) return "could not be judged in " + version;
  if (trial.by_default && trial.result.trial.verdict == replay::Verdict::passed)
    return fmt::format("fails in {} only by default ({})", version, verdict_text(trial.by_default->trial));
  return "is not fixed in " + version;
}

// Empty if the fix mends that call too.
std::string other_fault_text(const BisectRun& run, const std::map<int, ReleaseTrial>& trials) {
  const ReleaseTrial& first = trials.begin()->second;
  if (first.standing == Standing::good) return {};
  std::vector<std::string> parts;
  for (const auto& [at, trial] : trials) parts.push_back(standing_text(trial, run.version(at)));
  return fmt::format("the job has another faulty call, {} ({}), which {}; bisect it by its id",
                     call_id(first.result.recorded.call), first.result.recorded.summary,
                     fmt::join(parts, " and "));
}

// Where the search started from, as far as that bounds or contradicts what the user expects.
std::vector<std::string> premises_of(const BisectRun& run) {
  const auto was_found = [&](const std::optional<int>& at, Standing standing) {
    return at && run.trials.contains(*at) && run.trials.at(*at).standing == standing;
  };
  const auto is_jobs = [&](const auto& each) { return run.version(each.first) == run.jobs_release; };
  std::vector<std::string> lines;
  if (run.baseline)
    lines.push_back(fmt::format(
        "the times are set against those of {}{}", run.version(run.baseline),
        run.named_good ? "" : ", the job's release; if that is slow already, name an older one with --good"));
  if (was_found(run.named_good, Standing::bad))
    lines.push_back(fmt::format("--good names {}, which is bad", run.version(run.named_good)));
  if (was_found(run.named_bad, Standing::good))
    lines.push_back(fmt::format("--bad names {}, which is good", run.version(run.named_bad)));
  if (!run.jobs_release.empty() && run.version(run.baseline) != run.jobs_release &&
      std::ranges::none_of(run.trials, is_jobs))
    lines.push_back(fmt::format("the job's own release, {}, was not tried", run.jobs_release));
  return lines;
}

}  // namespace

std::vector<std::string> BisectRun::conclusions() const {
  std::vector<std::string> lines;
  if (found.first_bad) lines = {beginning_of(*this), end_of(*this)};
  if (!found.first_bad) lines = {"no release that was tried is bad"};
  if (!found.first_bad && failed_in_job)
    lines.emplace_back("the job's fault did not show in a replay, so this says nothing about it");
  if (const std::optional<int> at = first_avoiding(*this))
    lines.push_back(
        fmt::format("in {} the fault is still there, and is merely no longer chosen", version(at)));
  for (const auto& [at, verb] :
       {std::pair(found.last_good, "does not take"), {found.first_fixed, "no longer takes"}}) {
    if (at && is_declined(trials.at(*at).result.trial))
      lines.push_back(
          fmt::format("in {} the job's engine or algorithm {} this call, so only the first choice was judged",
                      version(at), verb));
  }
  std::ranges::move(premises_of(*this), std::back_inserter(lines));
  for (const auto& other : other_faults) lines.push_back(other_fault_text(*this, other));
  lines.push_back(jobs_mistake);
  if (!obstacle.empty()) lines.push_back(obstacle + "; no more were fetched");
  if (is_offline) lines.emplace_back("only the releases at hand are known, and others may lie between them");
  if (found.comes_and_goes)
    lines.emplace_back("the fault comes and goes: a good release lies between bad ones");
  if (const auto untried = std::ssize(versions) - std::ssize(trials); untried > 0)
    lines.push_back(
        fmt::format("{} of {} releases were not tried, and a fault can come and go; --every tries all",
                    untried, versions.size()));
  std::erase(lines, "");
  return lines;
}

}  // namespace cutape::rerun
