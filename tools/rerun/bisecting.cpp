#include "tools/rerun/bisecting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/execute/admission.hpp"
#include "schema/model/error.hpp"
#include "schema/text/versions.hpp"
#include "tools/diagnose/diagnose.hpp"

namespace cutape::rerun {
namespace {

using replay::Standing;

// The releases of one library, of each its newest build or one that is at hand.
class Shelf {
 public:
  Shelf(releases::Series series, const Options& options, std::string installed, bool is_offline)
      : series_(std::move(series)),
        cache_(options.note),
        installed_(std::move(installed)),
        libraries_(options.libraries) {
    const std::vector<std::string> cached = cache_.cached_versions(series_);
    const releases::Known known = is_offline ? releases::Known{cached, true} : cache_.known_versions(series_);
    is_cache_only = known.is_cache_only;
    for (const std::string& build : known.versions) builds_[releases::without_build(build)] = build;
    for (const std::string& build : cached)
      builds_[*at_hand_.insert(releases::without_build(build)).first] = build;
    if (!installed_.empty()) builds_.try_emplace(*at_hand_.insert(installed_).first);
    for (const auto& [version, build] : builds_) versions.push_back(version);
    std::ranges::sort(versions, is_older_version);
  }

  [[nodiscard]] bool is_at_hand(int at) const { return at_hand_.contains(versions.at(at)); }
  [[nodiscard]] std::string folder(int at) const {
    return versions.at(at) == installed_ ? libraries_
                                         : cache_.get(series_, builds_.at(versions.at(at))).string();
  }

  // The newest that starts so.
  [[nodiscard]] std::optional<int> find(const std::string& start) const {
    for (int at = static_cast<int>(versions.size()) - 1; at >= 0; --at) {
      if (start == "latest" || releases::starts_with_version(versions[at], releases::without_build(start)))
        return at;
    }
    return std::nullopt;
  }

  // That release, or one of its minor version, or else the last before it.
  [[nodiscard]] int nearest(const std::string& version) const {
    const auto later = std::ranges::upper_bound(versions, version, is_older_version);
    const int before = std::max(static_cast<int>(later - versions.begin()) - 1, 0);
    return find(version).value_or(find(version.substr(0, version.rfind('.'))).value_or(before));
  }

  [[nodiscard]] std::optional<int> named(const char* option, const std::string& text) const {
    if (text.empty()) return std::nullopt;
    const auto wish = releases::Wish::parse(contains(text, "==") ? text : series_.library + "==" + text);
    if (wish && wish->library != series_.library)
      throw BadInput(fmt::format("{} is {}, and the call goes to {}", option, text, series_.library));
    if (const std::optional<int> at = wish ? find(wish->version) : std::nullopt) return at;
    throw BadInput(fmt::format("{} is {}, and the releases are {}", option, text, fmt::join(versions, ", ")));
  }

  std::vector<std::string> versions;
  bool is_cache_only = false;

 private:
  releases::Series series_;
  releases::Cache cache_;
  std::string installed_;
  std::string libraries_;  // where that one is
  std::map<std::string, std::string> builds_;
  std::set<std::string> at_hand_;
};

// A call may have two faults at once, so one of the spoilt outputs is enough.
bool shows(const replay::Trial& trial, replay::Symptom symptom) {
  const std::set<std::string> spoilt = outputs_of(trial);
  if (symptom.outputs &&
      std::ranges::any_of(*symptom.outputs, [&](const std::string& name) { return spoilt.contains(name); }))
    symptom.outputs.reset();
  return reproduces(trial, symptom);
}

// The first bad release says what the job has left open about the fault. One that has only another fault says
// nothing of this one.
void keep_to_one_fault(ReleaseTrial& trial, replay::Symptom& symptom) {
  if (trial.standing != Standing::bad) return;
  const replay::Trial& own = trial.result.trial;
  const replay::Trial& usual = trial.by_default ? trial.by_default->trial : own;
  if (symptom.verdicts.empty())
    symptom.verdicts = {
        is_fault(own.verdict) && (!trial.is_default_bad || !is_declined(own)) ? own.verdict : usual.verdict};
  for (const replay::Trial* each : {&own, &usual}) {
    if (!shows(*each, symptom)) continue;
    symptom.verdicts = {each->verdict};
    if (!symptom.outputs) symptom.outputs = outputs_of(*each);
    return;
  }
  trial.standing = Standing::skipped;
  trial.reason = "it fails in another way: " + trial.reason;
}

// What diagnose says of the call, which decides what a release's verdict on it means. Returns what is known
// of the fault.
replay::Symptom note_findings(const std::vector<diagnose::Finding>& findings, const Target& target,
                              BisectRun& run) {
  const diagnose::Finding* finding = diagnose::explanation_of(findings, target.outcome);
  const bool is_named = finding != nullptr && finding->call == target.outcome.call;
  run.failed_in_job = target.outcome.really_failed() || is_named;
  if (is_named && finding->fault == diagnose::Fault::arguments)
    run.jobs_mistake =
        fmt::format("the job's own arguments are at fault, which no release is to blame for: [{}] {}",
                    finding->rule, finding->message);
  if (is_named && finding->rule == "non-finite" && target.outcome.succeeded())
    return {{replay::Verdict::non_finite, replay::Verdict::wrong_result}};
  return {};
}

// Each is tried on the release with the fix, and unless it passes there on the newest good one too.
void try_other_faults(const store::Trace& trace, const std::vector<Target>& others, const auto& options_for,
                      BisectRun& run) {
  if (!run.found.first_fixed) return;
  const int fixed = *run.found.first_fixed;
  std::set<int> releases = {fixed};
  for (const auto& [at, trial] : run.trials) {
    if (trial.standing == Standing::good) releases = {fixed, at};
  }
  for (const Target& other : others) {
    std::map<int, ReleaseTrial>& trials = run.other_faults.emplace_back();
    for (const int at : releases) {
      if (trials.emplace(at, try_release(trace, other, options_for(at))).first->second.standing ==
          Standing::good)
        break;
    }
  }
}

}  // namespace

BisectRun run_bisect(const store::Trace& trace, const std::vector<diagnose::Finding>& findings,
                     const Target& target, const Options& options, const BisectWishes& wishes) {
  replay::Request request = request_for(trace, target, options);
  replay::admit(request);
  request.lists_candidates = true;
  const replay::Trial here = Replayer(trace, options).run(target, request).trial;
  request.lists_candidates = false;
  if (replay::needs_gpu(request) && here.machine.gpu.empty())
    throw CannotRun(
        "this call needs a GPU, and there is none; `cutape fetch` gets releases ahead of a run elsewhere");
  BisectRun run{target.outcome.function.starts_with("cudnn") ? "cudnn" : "cublas", {}};
  const Shelf shelf(releases::Wish{run.library, ""}.series(releases::cuda_of(trace)), options,
                    here.machine.library_version, wishes.is_offline);
  run.versions = shelf.versions;
  run.is_offline = shelf.is_cache_only;
  run.jobs_release = request.recorded_version;
  replay::Symptom symptom =
      wishes.slower_percent > 0 ? replay::Symptom{} : note_findings(findings, target, run);
  if (!run.jobs_mistake.empty() && !run.is_offline) options.note(run.jobs_mistake);
  if (run.versions.empty()) throw CannotRun("no release of " + run.library + " is at hand");
  const auto options_for = [&](int at) {
    Options own = options;
    own.libraries = shelf.folder(at);
    return own;
  };
  const int newest = static_cast<int>(run.versions.size()) - 1;
  run.named_good = shelf.named("--good", wishes.good);
  run.named_bad = shelf.named("--bad", wishes.bad);
  const int jobs = run.jobs_release.empty() ? newest : shelf.nearest(run.jobs_release);
  std::optional<Replayer> baseline;
  if (wishes.slower_percent > 0) {
    if (!run.named_good && run.versions.at(jobs) != run.jobs_release)
      throw BadInput("--slower needs --good, since the job's release is not among those that there are");
    baseline.emplace(trace, options_for(run.baseline.emplace(run.named_good.value_or(jobs))));
  }
  const auto judge = [&](int at) {
    // Ctrl-C looks like any failed download, so after one the search goes on with the releases at hand.
    if (!run.obstacle.empty() && !shelf.is_at_hand(at)) return Standing::skipped;
    Options own;
    try {
      own = options_for(at);
    } catch (const CannotRun& obstacle) {
      run.obstacle = obstacle.what();
      return Standing::skipped;
    }
    options.progress("trying " + run.versions.at(at));
    ReleaseTrial trial = baseline
                             ? time_release(trace, target, own, *baseline, 1 + wishes.slower_percent / 100)
                             : try_release(trace, target, own);
    if (!baseline) keep_to_one_fault(trial, symptom);
    options.progress("");
    return run.trials.emplace(at, std::move(trial)).first->second.standing;
  };
  run.found = replay::bisect({newest + 1, judge, [&](int at) { return shelf.is_at_hand(at); },
                              run.named_bad.value_or(run.baseline >= jobs ? newest : jobs),
                              run.baseline ? run.baseline : run.named_good, wishes.tries_all});
  try_other_faults(trace, wishes.other_faults, options_for, run);
  return run;
}

}  // namespace cutape::rerun
