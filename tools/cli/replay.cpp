#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "replay/worker/locate.hpp"
#include "schema/model/error.hpp"
#include "schema/model/text.hpp"
#include "tools/cli/choice.hpp"
#include "tools/cli/comparison.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/verbs.hpp"
#include "tools/diagnose/diagnose.hpp"

namespace cutape::cli {
namespace {

namespace verdict = replay::verdict;

std::vector<store::Outcome> compute_calls(const store::Trace& trace) {
  std::vector<store::Outcome> calls;
  std::unordered_set<Digest> seen;
  for (const store::Outcome& outcome : trace.outcomes()) {
    if (outcome.category == "compute" && seen.insert(outcome.call).second)
      calls.push_back(most_telling_outcome(trace, outcome.call));
  }
  return calls;
}

std::vector<Comparison> run_all(const store::Trace& trace, const std::vector<store::Outcome>& calls,
                                const ReplayOptions& options) {
  const replay::Locator locator(options.libraries);
  replay::WorkerClient worker(options.timeout_seconds);
  std::map<std::pair<std::int64_t, int>, replay::WorkerSetup> setups;
  const bool shows_progress = calls.size() > 1 && isatty(STDERR_FILENO) != 0;
  std::vector<Comparison> results;
  for (const store::Outcome& call : calls) {
    if (shows_progress) fmt::print(stderr, "replaying {} of {}\r", results.size() + 1, calls.size());
    const store::Process& process = trace.process(call.process);
    const auto [setup, is_new] = setups.try_emplace({call.process, call.library});
    if (is_new) setup->second = locator.setup_for(process, call.library);
    const store::LibraryFile* library = process.library(call.library);
    const replay::Request request{
        trace.node(call.call),
        options.seed,
        library != nullptr ? library->version : "",
        call.succeeded() || !call.status,
        process.library("libcuda.so") != nullptr,
        trace.event_of(call).value_or(store::Event{}).has(journal::Flag::capturing)};
    results.emplace_back(trace, call, setup->second, worker.run(setup->second, request));
    Comparison& result = results.back();
    if (!options.libraries.empty() && !result.library.empty() && !locator.is_chosen(result.library)) {
      result.differences.push_back("--libs has no library for this call, so it went to " + result.library);
    }
  }
  if (shows_progress) fmt::print(stderr, "{:40}\r", "");
  return results;
}

// A call that failed in the job and passes alone was not at fault by itself, and a finding may say what was.
void explain_passes(const store::Trace& trace, std::vector<Comparison>& results) {
  const auto puzzles = [](const Comparison& result) {
    return result.recorded.really_failed() && result.trial.verdict == verdict::passed;
  };
  if (std::ranges::none_of(results, puzzles)) return;
  const std::vector<diagnose::Finding> findings = diagnose::diagnose(trace);
  for (Comparison& result : results) {
    if (!puzzles(result)) continue;
    const diagnose::Finding* finding = diagnose::explanation_of(findings, result.recorded);
    const bool explains = finding != nullptr && finding->fault != diagnose::Fault::unknown;
    result.explanation =
        explains ? fmt::format("[{}] {}", finding->rule, finding->message)
                 : "no finding says why; suspect the job's own data, or something that differs here";
  }
}

const char* fidelity(const Comparison& result) {
  return result.trial.substitutions.empty() ? "exact" : "substituted";
}

Json trial_json(const Comparison& result) {
  const replay::Trial& trial = result.trial;
  const auto text = [](const std::string& value) { return or_null(store::unless_empty(value)); };
  Json json = {{"call", call_id(result.recorded.call)},
               {"function", result.recorded.function},
               {"summary", result.recorded.summary},
               {"verdict", trial.verdict},
               {"status", text(trial.status)},
               {"recorded_status", or_null(result.recorded.status)},
               {"reproduced", result.reproduced},
               {"fidelity", fidelity(result)},
               {"data", "synthetic"},
               {"differences", result.differences},
               {"outputs_match", nullptr},
               {"library_version", text(trial.machine.library_version)},
               {"library", text(result.library)},
               {"reason", text(trial.error)}};
  if (!result.explanation.empty()) json["explanation"] = result.explanation;
  if (!trial.engine.empty()) json["engine"] = trial.engine;
  if (trial.gpu_us >= 0) json["gpu_us"] = trial.gpu_us;
  if (trial.workspace_bytes >= 0) json["workspace_bytes"] = trial.workspace_bytes;
  if (trial.outputs_finite >= 0) json["outputs_finite"] = trial.outputs_finite != 0;
  return json;
}

std::string verdict_text(const Comparison& result) {
  const std::string& word = result.trial.verdict;
  if (word == verdict::cannot_run || result.recorded.succeeded()) return word;
  if (result.reproduced) return word + ", as in the job: reproduced";
  if (word == verdict::passed && !result.recorded.status)
    return word + " here, though it had not returned in the job";
  return word + (word == verdict::passed ? " here, though it failed in the job: not reproduced"
                                         : ", but not as in the job");
}

void print_one(const store::Trace& trace, const Comparison& result, const std::string& reason,
               const ReplayOptions& options) {
  const replay::Trial& trial = result.trial;
  print(fmt::format("call {}  {}{}", call_id(result.recorded.call), result.recorded.function,
                    reason.empty() ? "" : "  (" + reason + ")"));
  print_field("summary", result.recorded.summary);
  print_field("verdict", verdict_text(result));
  print_field("because", result.explanation);
  print_field("recorded", result.recorded.status.value_or(brief_status(trace, result.recorded)));
  print_field("replayed", trial.status);
  print_field("reason", trial.error);
  if (trial.verdict == verdict::cannot_run) return;
  print_field("fidelity", fidelity(result) + (trial.engine.empty() ? "" : ": " + trial.engine));
  print_field("data", fmt::format("synthetic (seed {}), not the job's{}", options.seed,
                                  trial.outputs_finite == 0 ? "; the outputs are not all finite on it" : ""));
  if (trial.gpu_us >= 0)
    print_field("GPU time", duration_text(trial.gpu_us * 1e3) + " on " + trial.machine.gpu);
  if (trial.workspace_bytes > 0) print_field("workspace", size_text(trial.workspace_bytes));
  print_field("library", trial.machine.library_version + " " + result.library);
  for (const std::string& difference : result.differences) print_field("difference", difference);
}

void print_many(const std::vector<Comparison>& results, const ReplayOptions& options) {
  std::vector<std::vector<std::string>> rows;
  std::map<std::string, std::int64_t> verdicts;
  std::map<std::string, std::vector<Digest>> remarks;
  for (const Comparison& result : results) {
    const replay::Trial& trial = result.trial;
    rows.push_back({call_id(result.recorded.call), trial.verdict + (result.reproduced ? " (reproduced)" : ""),
                    trial.verdict == verdict::cannot_run ? "" : fidelity(result),
                    trial.gpu_us >= 0 ? duration_text(trial.gpu_us * 1e3) : "", result.recorded.function,
                    result.recorded.summary});
    ++verdicts[trial.verdict];
    if (!result.explanation.empty())
      remarks["failed in the job, passes alone: " + result.explanation].push_back(result.recorded.call);
    if (trial.verdict != verdict::passed)
      remarks[trial.status + (trial.status.empty() ? "" : " ") + trial.error].push_back(result.recorded.call);
    for (const std::string& difference : result.differences)
      remarks[difference].push_back(result.recorded.call);
  }
  print_table({"CALL", "VERDICT", "FIDELITY", ">GPU TIME", "FUNCTION", "SUMMARY"}, rows);
  print();
  for (const auto& [remark, calls] : remarks)
    print_field(calls.size() == 1 ? call_id(calls.front()) : counted(std::ssize(calls), "call"), remark);
  std::string totals;
  for (const auto& [word, count] : verdicts) totals += fmt::format("{} {}, ", count_text(count), word);
  const bool any_ran = verdicts[verdict::cannot_run] < std::ssize(results);
  print(any_ran ? fmt::format("{}on synthetic data (seed {})", totals, options.seed)
                : totals.substr(0, totals.size() - 2));
}

int exit_code(const std::vector<Comparison>& results, bool all) {
  const auto is_problem = [&](const Comparison& result) {
    const bool expected = all && result.recorded.routine && result.reproduced;
    return result.trial.verdict != verdict::passed && result.trial.verdict != verdict::cannot_run &&
           !expected;
  };
  if (std::ranges::any_of(results, is_problem)) return problem_found;
  const auto stuck = std::ranges::find(results, verdict::cannot_run,
                                       [](const Comparison& result) { return result.trial.verdict; });
  if (stuck == results.end()) return done;
  tell(fmt::format("cannot replay {}: {}", call_id(stuck->recorded.call),
                   stuck->trial.error.substr(0, stuck->trial.error.find('\n'))));
  return cannot_run;
}

}  // namespace

int replay(const ReplayOptions& options) {
  const store::Trace trace(options.trace);
  const std::optional<Choice> choice =
      options.all ? std::nullopt : std::optional(choose_call(trace, options.call));
  const std::vector<store::Outcome> calls = choice ? std::vector{choice->outcome} : compute_calls(trace);
  std::vector<Comparison> results = run_all(trace, calls, options);
  explain_passes(trace, results);
  if (options.json) {
    Json trials = Json::array();
    for (const Comparison& result : results) trials.push_back(trial_json(result));
    print_json({{"trials", trials},
                {"seed", options.seed},
                {"chosen_because", or_null(store::unless_empty(choice ? choice->reason : ""))}});
  } else if (choice) {
    print_one(trace, results.front(), choice->reason, options);
  } else if (results.empty()) {
    tell(options.trace + " holds no compute calls, so nothing was replayed");
  } else {
    print_many(results, options);
  }
  return exit_code(results, options.all);
}

}  // namespace cutape::cli
