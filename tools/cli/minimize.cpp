#include <fmt/format.h>

#include <csignal>

#include "schema/model/error.hpp"
#include "schema/problem/problem.hpp"
#include "schema/text/quantities.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/run_options.hpp"
#include "tools/cli/trial_output.hpp"
#include "tools/files/new_file.hpp"
#include "tools/rerun/minimizing.hpp"

namespace cutape::cli {
namespace {

using replay::Verdict;

volatile std::sig_atomic_t interrupted = 0;

std::string next_text(const MinimizeOptions& options, const rerun::MinimizeRun& run) {
  std::vector<std::string> words = {"replay", options.output, call_id(run.recorded_call)};
  if (run.smallest.trial.verdict == Verdict::wrong_result) words.emplace_back("--check");
  return next_command(words, without_data(options), {options.libraries});
}

}  // namespace

int minimize(const MinimizeOptions& options) {
  files::require_free(options.output);
  const store::Trace trace(options.trace);
  const choice::Choice chosen = choice::choose_call(trace, options.call);
  const choice::Targets targets(trace, data_option(options));
  const choice::Target target = targets.of(chosen);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int /*signal*/) { interrupted = 1; });
  const rerun::MinimizeRun run =
      rerun::run_minimize(trace, target, rerun_options(options, options.libraries),
                          {options.time_limit_seconds, [] { return interrupted != 0; }}, options.output);
  const replay::Minimized& result = run.smallest;
  const replay::Trial& trial = result.trial;
  const std::string summary = problem::Problem::of(*result.specimen.call).summary();
  std::vector<std::string> finds;
  for (const replay::Find& find : result.finds) finds.push_back(rerun::text_of(find));
  if (options.json) {
    print_json({{"trace", options.output},
                {"call", call_id(run.recorded_call)},
                {"function", result.specimen.call->type()},
                {"summary", summary},
                {"original_call", call_id(chosen.outcome.call)},
                {"verdict", name_of(trial.verdict)},
                {"status", or_null(store::unless_empty(trial.status))},
                {"data", name_of(target.data())},
                {"fidelity", name_of(trial.fidelity())},
                {"changes", result.changes},
                {"mattered", result.mattered},
                {"other_finds", finds},
                {"workaround", or_null(store::unless_empty(run.workaround))},
                {"complete", result.is_complete},
                {"flaky", run.flakiness.is_flaky()},
                {"runs", run.runs}});
    return done;
  }
  print_heading(chosen.outcome, chosen.reason);
  print_field("verdict",
              verdict_phrase(trial.verdict,
                             fmt::format("{} on {} data",
                                         trial.verdict == Verdict::failed ? " with " + trial.status : "",
                                         name_of(target.data()))));
  if (run.flakiness.is_flaky())
    print_field("flaky", fmt::format("each candidate had up to {} runs to fail", run.flakiness.tries));
  print_field(result.is_complete ? "smallest" : "so far", summary);
  for (const std::string& substitution : trial.substitutions) print_field("difference", substitution);
  print_field("changes",
              result.changes.empty() ? "none" : fmt::format("{}", fmt::join(result.changes, ", ")));
  print_field("matters", fmt::format("{}", fmt::join(result.mattered, "\n")));
  if (!run.workaround.empty()) print_field("avoided by", run.workaround + ", before shrinking");
  print_field("also found", fmt::format("{}", fmt::join(finds, "\n")));
  if (!result.is_complete)
    print_field("stopped", interrupted != 0
                               ? "by Ctrl-C or SIGTERM"
                               : fmt::format("at the --time-limit of {:g} s", options.time_limit_seconds));
  print_field("wrote", fmt::format("{}, after {}", options.output, counted(run.runs, "run")));
  print_next(next_text(options, run));
  return done;
}

}  // namespace cutape::cli
