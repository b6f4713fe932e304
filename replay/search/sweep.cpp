#include "replay/search/sweep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "schema/text/strings.hpp"
#include "schema/text/versions.hpp"

namespace cutape::replay {
namespace {

struct IsOlder {
  bool operator()(const std::string& one, const std::string& other) const {
    return is_older_version(one, other);
  }
};

std::string cause_of(const Trial& trial) {
  if (trial.verdict == Verdict::passed) return {};
  const bool step_was_refused =
      !trial.is_the_calls_own && (trial.verdict == Verdict::failed || trial.verdict == Verdict::unsupported);
  const std::string& reason = step_was_refused ? trial.step_reason : trial.error;
  const std::string line = first_line(reason);
  return line.empty() ? trial.status : line;
}

}  // namespace

SweepTrial SweepTrial::of(const Trial& trial) {
  SweepTrial result;
  result.release = trial.machine.library_version;
  result.verdict = trial.verdict;
  result.fidelity = trial.fidelity();
  result.engine = trial.engine;
  result.status = trial.status;
  result.reason = trial.error;
  result.cause = cause_of(trial);
  result.numerical_notes = trial.numerical_notes;
  result.accuracy = Accuracy::of(trial.judgement);
  if (trial.gpu_us >= 0) result.gpu_us = trial.gpu_us;
  if (trial.workspace_bytes >= 0) result.workspace_bytes = trial.workspace_bytes;
  return result;
}

std::string Sweep::what_is_missing() const {
  if (why_unlisted) return "the other candidates could not be listed: " + *why_unlisted;
  return is_complete() ? "" : fmt::format("interrupted after {} of {} trials", trials.size(), planned);
}

std::vector<std::string> Sweep::releases() const {
  std::set<std::string, IsOlder> all;
  for (const SweepTrial& trial : trials) all.insert(trial.release);
  return {all.begin(), all.end()};
}

bool Sweep::passes_at_home() const {
  return std::ranges::any_of(trials, [&](const SweepTrial& trial) {
    return trial.verdict == Verdict::passed && trial.release == trials.front().release;
  });
}

Boundary Sweep::boundary() const {
  std::map<std::string, const SweepTrial*, IsOlder> by_release;
  for (const SweepTrial& trial : trials) {
    if (trial.is_jobs_choice || trial.fidelity == Fidelity::substituted) by_release[trial.release] = &trial;
  }
  Boundary found;
  for (const auto& [release, trial] : by_release) {
    if (trial->verdict == Verdict::passed) found.good.push_back(release);
    if (!trial->is_bad() || !found.first_bad.empty()) continue;
    found.first_bad = release;
    if (!found.good.empty()) found.last_good = found.good.back();
  }
  return found;
}

std::vector<SweepRow> Sweep::rows() const {
  std::vector<SweepRow> all;
  for (const SweepTrial& trial : trials) {
    auto row = std::ranges::find_if(all, [&](const SweepRow& each) {
      return each.first->candidate == trial.candidate && each.first->is_jobs_choice == trial.is_jobs_choice;
    });
    if (row == all.end()) row = all.insert(row, {&trial});
    row->by_release[trial.release] = &trial;
  }
  std::ranges::stable_sort(all, {}, [](const SweepRow& row) {
    return std::tuple(!row.first->is_jobs_choice, !row.first->is_bad(), row.first->gpu_us.value_or(HUGE_VAL));
  });
  return all;
}

ExitCode Sweep::exit_code() const {
  if (std::ranges::any_of(trials, &SweepTrial::is_bad)) return problem_found;
  const auto has = [&](Verdict verdict) {
    return std::ranges::count(trials, verdict, &SweepTrial::verdict) > 0;
  };
  return why_unlisted || (has(Verdict::cannot_run) && !has(Verdict::passed)) ? cannot_run : done;
}

}  // namespace cutape::replay
