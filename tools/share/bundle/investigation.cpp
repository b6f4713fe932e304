#include "tools/share/bundle/investigation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/search/rule_synthesis.hpp"
#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"
#include "schema/temporary/scratch_file.hpp"
#include "schema/text/versions.hpp"
#include "tools/diagnose/diagnose.hpp"
#include "tools/rerun/bisecting.hpp"
#include "tools/rerun/minimizing.hpp"
#include "tools/rerun/sweeping.hpp"
#include "tools/share/privacy/privacy.hpp"

namespace cutape::bundle {
namespace {

using replay::Verdict;

class Investigation {
 public:
  Investigation(const store::Trace& trace, const choice::Target& target, const rerun::Options& options)
      : trace_(trace), target_(target), options_(options) {}

  std::vector<std::string> run() && {
    for (const auto& [topic, step] : {std::pair("smallest", &Investigation::shrink),
                                      {"data", &Investigation::try_synthetic_data},
                                      {"candidates", &Investigation::sweep},
                                      {"releases", &Investigation::try_releases}}) {
      try {
        (this->*step)();
      } catch (const BadInput& obstacle) {
        add(topic, fmt::format("not known: {}", obstacle.what()));
      } catch (const CannotRun& obstacle) {
        add(topic, fmt::format("not known: {}", obstacle.what()));
      }
    }
    if (!is_replay_) add_findings();
    return std::move(lines_);
  }

 private:
  void add(std::string_view topic, const std::string& text) {
    lines_.push_back(fmt::format("{}: {}", topic, privacy::without_paths(text)));
  }

  void shrink() {
    constexpr double seconds = 60;
    const temporary::ScratchFile small;
    const rerun::MinimizeRun run =
        rerun::run_minimize(trace_, target_, options_, {seconds, [] { return false; }}, small.path());
    add("smallest", fmt::format("{}, which cutape made by shrinking the call above{}",
                                problem::Problem::of(*run.smallest.specimen.call).summary(),
                                run.smallest.is_complete ? "" : ", for a minute"));
    for (const std::string& line : run.smallest.mattered) add("matters", line);
    for (const replay::Find& find : run.smallest.finds)
      add("another failure, met while shrinking", rerun::text_of(find));
  }

  void try_synthetic_data() {
    const choice::Target synthetic{target_.outcome};
    replay::Request request = rerun::request_for(trace_, synthetic, options_);
    request.check_seconds = 1;
    const replay::Trial trial = rerun::Replayer(trace_, options_).run(synthetic, request).trial;
    if (trial.verdict == Verdict::cannot_run) throw CannotRun(trial.error);
    add("data", trial.verdict == Verdict::passed
                    ? "it passes on synthetic data"
                    : "its verdict is " + name_of(trial.verdict) + " on synthetic data");
    add("data", fmt::format("all else here was tried on {} data", name_of(target_.data())));
  }

  void sweep() {
    constexpr double check_seconds = 0.2;
    const replay::Sweep sweep = rerun::run_sweep(trace_, target_, options_, {options_.libraries},
                                                 check_seconds, [](const rerun::SweepRun& /*run*/) {})
                                    .sweep;
    std::map<Verdict, std::set<std::string, bool (*)(const std::string&, const std::string&)>> names;
    for (const replay::SweepTrial& trial : sweep.trials)
      names.try_emplace(trial.verdict, is_older_version).first->second.insert(trial.candidate.bare().text());
    // An engine that declines some of its knobs runs with others.
    for (const replay::SweepTrial& trial : sweep.trials) {
      if (trial.verdict != Verdict::unsupported && names.contains(Verdict::unsupported))
        names.at(Verdict::unsupported).erase(trial.candidate.bare().text());
    }
    for (const auto& [verdict, own] : names) {
      if (!own.empty()) add("candidates, " + name_of(verdict), fmt::format("{}", fmt::join(own, ", ")));
    }
    if (is_replay_) return add("workaround", "a rule names the job's shape, so it needs the job's own trace");
    const replay::SynthesizedRules rules =
        replay::synthesize_rules(*rerun::swept_call(trace_, target_.outcome), sweep);
    if (rules.rules.empty()) add("workaround", "none by steering: " + rules.why_none);
    for (const std::string& line : split(rules.text, '\n')) {
      if (!line.empty() && !line.starts_with('#')) add("workaround, for `cutape record --rules`", line);
    }
  }

  void try_releases() {
    rerun::BisectRun run = rerun::run_bisect(trace_, findings_, target_, options_, {"", "", 0, true, true});
    for (const auto& [at, trial] : run.trials) {
      const std::string verdicts =
          rerun::verdict_text(trial.result.trial) +
          (trial.by_default ? "; by default " + rerun::verdict_text(trial.by_default->trial) : "");
      const char* standing = trial.standing == replay::Standing::good  ? "passes"
                             : trial.standing == replay::Standing::bad ? "fails"
                                                                       : "cannot tell";
      add("release " + run.versions.at(at), fmt::format("{}: {}", standing, verdicts));
    }
    run.jobs_mistake.clear();  // It quotes a finding, which may name the job's own kernels.
    for (const std::string& line : run.conclusions()) add("releases", line);
  }

  // An excerpt of one call cannot show these. Other findings' messages may name the job's own kernels.
  void add_findings() {
    const std::set<std::string_view> quotable = {"mixed-libraries", "missing-library",   "known-fault",
                                                 "replanning",      "workspace-starved", "incomplete"};
    std::set<std::string> said;
    for (const diagnose::Finding& finding : findings_)
      said.insert(fmt::format("{} [{}] (fault: {}){}", name_of(finding.severity), finding.rule,
                              name_of(finding.fault),
                              quotable.contains(finding.rule) ? " " + finding.message : ""));
    for (const std::string& line : said) add("in the whole run", line);
  }

  const store::Trace& trace_;
  const choice::Target& target_;
  const rerun::Options& options_;
  const std::vector<diagnose::Finding> findings_ = diagnose::diagnose(trace_);
  const bool is_replay_ = trace_.process(target_.outcome.process).is_replay();
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> investigate(const store::Trace& trace, const choice::Target& target,
                                     const rerun::Options& options) {
  return Investigation(trace, target, options).run();
}

}  // namespace cutape::bundle
