#include "tools/rerun/bisecting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/execute/admission.hpp"
#include "schema/model/error.hpp"
#include "schema/text/versions.hpp"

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
    for (const std::string& build : is_offline ? cached : cache_.known_versions(series_))
      builds_[releases::without_build(build)] = build;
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

  [[nodiscard]] std::optional<int> named(const char* option, const std::string& text) const {
    if (text.empty()) return std::nullopt;
    const auto wish = releases::Wish::parse(contains(text, "==") ? text : series_.library + "==" + text);
    if (wish && wish->library != series_.library)
      throw BadInput(fmt::format("{} is {}, and the call goes to {}", option, text, series_.library));
    if (const std::optional<int> at = wish ? find(wish->version) : std::nullopt) return at;
    throw BadInput(fmt::format("{} is {}, and the releases are {}", option, text, fmt::join(versions, ", ")));
  }

  std::vector<std::string> versions;

 private:
  releases::Series series_;
  releases::Cache cache_;
  std::string installed_;
  std::string libraries_;  // where that one is
  std::map<std::string, std::string> builds_;
  std::set<std::string> at_hand_;
};

std::string library_of(const Target& target) {
  return target.outcome.function.starts_with("cudnn") ? "cudnn" : "cublas";
}

// A call may have two faults at once, so one of the spoilt outputs is enough.
bool shows(const replay::Trial& trial, replay::Symptom symptom) {
  const std::set<std::string> spoilt = *replay::Symptom::of(trial).outputs;
  if (std::ranges::any_of(*symptom.outputs, [&](const std::string& name) { return spoilt.contains(name); }))
    symptom.outputs.reset();
  return reproduces(trial, symptom);
}

// The first bad release says what the fault is. One that has only another fault says nothing of this one.
void keep_to_one_fault(ReleaseTrial& trial, std::optional<replay::Symptom>& symptom) {
  if (trial.standing != Standing::bad) return;
  const replay::Trial& own = trial.result.trial;
  const replay::Trial& usual = trial.by_default ? trial.by_default->trial : own;
  if (!symptom) {
    const replay::Trial& shown =
        is_fault(own.verdict) && (!trial.is_default_bad || !is_declined(own)) ? own : usual;
    symptom = replay::Symptom{{shown.verdict}};
    symptom->outputs = replay::Symptom::of(shown).outputs;
  }
  if (shows(own, *symptom) || shows(usual, *symptom)) return;
  trial.standing = Standing::skipped;
  trial.reason = "it fails in another way: " + trial.reason;
}

std::string beginning_of(const BisectRun& run) {
  const std::string first = run.version(run.found.first_bad);
  if (run.found.last_good)
    return fmt::format("last good {}, first bad {}", run.version(run.found.last_good), first);
  return fmt::format("first bad {}, {}", first,
                     run.found.first_bad == 0 ? "and no older one is known here"
                                              : "and no older one that was tried is good");
}

std::string end_of(const BisectRun& run) {
  if (run.found.first_fixed) return "first fixed " + run.version(run.found.first_fixed);
  const auto& [at, last] = *run.trials.rbegin();
  return last.standing == Standing::bad
             ? fmt::format("not fixed in {}, the newest that was tried", run.versions.at(at))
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

}  // namespace

std::vector<std::string> BisectRun::conclusions() const {
  std::vector<std::string> lines;
  if (found.first_bad) lines = {beginning_of(*this), end_of(*this)};
  if (!found.first_bad) lines = {"no release that was tried is bad"};
  if (const std::optional<int> at = first_avoiding(*this))
    lines.push_back(
        fmt::format("in {} the fault is still there, and is merely no longer chosen", version(at)));
  for (const ReleaseTrial& other : other_faults) {
    if (other.standing == Standing::good) continue;
    lines.push_back(fmt::format("the job's call {} ({}) {} in {}; bisect it by its id",
                                call_id(other.result.recorded.call), other.result.recorded.summary,
                                other.standing == Standing::bad ? "has another fault, which is not fixed"
                                                                : "is at fault too, and could not be judged",
                                version(newest_good)));
  }
  if (is_offline) lines.emplace_back("only the releases at hand are known, and others may lie between them");
  if (found.comes_and_goes)
    lines.emplace_back("the fault comes and goes: a good release lies between bad ones");
  if (const auto untried = std::ssize(versions) - std::ssize(trials); untried > 0)
    lines.push_back(
        fmt::format("{} of {} releases were not tried, and a fault can come and go; --every tries all",
                    untried, versions.size()));
  return lines;
}

BisectRun run_bisect(const store::Trace& trace, const Target& target, const Options& options,
                     const BisectWishes& wishes) {
  replay::Request request = request_for(trace, target, options);
  replay::admit(request);
  request.lists_candidates = true;
  const replay::Trial here = Replayer(trace, options).run(target, request).trial;
  request.lists_candidates = false;
  if (replay::needs_gpu(request) && here.machine.gpu.empty())
    throw CannotRun(
        "this call needs a GPU, and there is none; `cutape fetch` gets releases ahead of a run elsewhere");
  BisectRun run{library_of(target), {}};
  const Shelf shelf(releases::Wish{run.library, ""}.series(releases::cuda_of(trace)), options,
                    here.machine.library_version, wishes.is_offline);
  run.versions = shelf.versions;
  run.is_offline = wishes.is_offline;
  if (run.versions.empty()) throw CannotRun("no release of " + run.library + " is at hand");
  const auto options_for = [&](int at) {
    Options own = options;
    own.libraries = shelf.folder(at);
    return own;
  };
  const int newest = static_cast<int>(run.versions.size()) - 1;
  const std::optional<int> jobs = shelf.find(request.recorded_version);
  std::optional<int> good = shelf.named("--good", wishes.good);
  const std::optional<int> bad = shelf.named("--bad", wishes.bad);
  std::optional<Replayer> baseline;
  if (wishes.slower_percent > 0) {
    if (!good) good = jobs;
    if (!good)
      throw BadInput("--slower needs --good, since the job's release is not among those that there are");
    baseline.emplace(trace, options_for(*good));
  }
  std::optional<replay::Symptom> symptom;
  const auto judge = [&](int at) {
    const Options own = options_for(at);
    options.progress("trying " + run.versions.at(at));
    ReleaseTrial trial = baseline
                             ? time_release(trace, target, own, *baseline, 1 + wishes.slower_percent / 100)
                             : try_release(trace, target, own);
    if (!baseline) keep_to_one_fault(trial, symptom);
    options.progress("");
    return run.trials.emplace(at, std::move(trial)).first->second.standing;
  };
  run.found =
      replay::bisect({newest + 1, judge, [&](int at) { return shelf.is_at_hand(at); },
                      bad.value_or(baseline ? newest : jobs.value_or(newest)), good, wishes.tries_all});
  if (!run.found.first_fixed) return run;
  for (const auto& [at, trial] : run.trials) {
    if (trial.standing == Standing::good) run.newest_good = at;
  }
  for (const Target& other : wishes.other_faults) {
    if (library_of(other) == run.library)
      run.other_faults.push_back(try_release(trace, other, options_for(run.newest_good)));
  }
  return run;
}

}  // namespace cutape::rerun
