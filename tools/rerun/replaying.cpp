#include "tools/rerun/replaying.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/diagnose/diagnose.hpp"
#include "tools/diagnose/rounding.hpp"
#include "tools/rerun/remedy.hpp"

namespace cutape::rerun {
namespace {

using replay::Verdict;

// A call that failed in the job and passes alone was not at fault by itself, and a finding may say what was.
// One that fails here too may only repeat the job's mistake.
void explain(const store::Trace& trace, const std::vector<Comparison*>& results) {
  const auto is_puzzling = [](const Comparison* result) {
    return result->trial.verdict == Verdict::passed ? result->recorded.really_failed()
                                                    : is_fault(result->trial.verdict);
  };
  if (std::ranges::none_of(results, is_puzzling)) return;
  const std::vector<diagnose::Finding> findings = diagnose::diagnose(trace);
  for (Comparison* result : results) {
    if (!is_puzzling(result)) continue;
    const diagnose::Finding* finding = diagnose::explanation_of(findings, result->recorded);
    const diagnose::Fault fault = finding != nullptr ? finding->fault : diagnose::Fault::unknown;
    const bool passed = result->trial.verdict == Verdict::passed;
    result->is_jobs_mistake = !passed && fault == diagnose::Fault::arguments;
    if (passed)
      result->explanation = "no finding says why; suspect the job's own data, or something that differs here";
    if (result->is_jobs_mistake || (passed && fault != diagnose::Fault::unknown))
      result->explanation = fmt::format("[{}] {}", finding->rule, finding->message);
  }
}

void note_rounding(const store::Trace& trace, const std::vector<Comparison*>& results) {
  diagnose::Problems problems(trace);
  const diagnose::Questions questions(problems, trace.outcomes());
  for (Comparison* result : results) {
    if (result->trial.judgement.checks.empty()) continue;
    const auto rounding =
        rounding_of(problems.of(result->recorded.call), questions, trace.process(result->recorded.process));
    if (rounding) result->precision = "in the job, " + rounding->text();
  }
}

}  // namespace

void annotate(const store::Trace& trace, const std::vector<Comparison*>& results) {
  explain(trace, results);
  note_rounding(trace, results);
}

std::vector<Comparison> replay_calls(const store::Trace& trace, const std::vector<Target>& targets,
                                     const Options& options, const Checking& checking) {
  const double check_seconds = checking.seconds_for(targets.size());
  Replayer replayer(trace, options);
  std::vector<Comparison> results;
  for (const Target& target : targets) {
    if (targets.size() > 1)
      options.progress(fmt::format("replaying {} of {}", results.size() + 1, targets.size()));
    replay::Request request = request_for(trace, target, options);
    request.check_seconds = check_seconds;
    results.push_back(checking.on_cpu ? judge_on_cpu(trace, target, check_seconds, options.seed)
                                      : replayer.run(target, request));
    measure_remedy(trace, options, results.back());
  }
  options.progress("");
  std::vector<Comparison*> all;
  for (Comparison& result : results) all.push_back(&result);
  annotate(trace, all);
  return results;
}

bool is_problem(const Comparison& result, bool was_picked) {
  return is_fault(result.trial.verdict) && (was_picked || !result.recorded.routine || !result.reproduced);
}

const Comparison* worst_of(const std::vector<Comparison>& results, bool were_picked) {
  auto worst =
      std::ranges::find_if(results, [&](const Comparison& each) { return is_problem(each, were_picked); });
  if (worst == results.end())
    worst = std::ranges::find(results, Verdict::cannot_run,
                              [](const Comparison& each) { return each.trial.verdict; });
  return worst != results.end() ? &*worst : nullptr;
}

NextStep next_step(const Comparison& result) {
  const replay::Trial& trial = result.trial;
  if (trial.verdict == Verdict::cannot_run)
    return result.is_on_recorded_data() && !trial.on_cpu ? NextStep::judge_on_cpu : NextStep::none;
  if (trial.verdict == Verdict::passed)
    return trial.gpu_us >= 0 && trial.judgement.checks.empty() && result.unread.empty() ? NextStep::check
                                                                                        : NextStep::none;
  if (result.is_jobs_mistake) return NextStep::none;
  const bool has_rivals = !trial.on_cpu && !trial.engine.empty() && result.recorded.category == "compute";
  return has_rivals ? NextStep::sweep : NextStep::bundle;
}

}  // namespace cutape::rerun
