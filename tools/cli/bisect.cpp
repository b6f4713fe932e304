#include <algorithm>

#include "schema/model/error.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/run_options.hpp"
#include "tools/cli/trial_output.hpp"
#include "tools/diagnose/diagnose.hpp"
#include "tools/rerun/bisecting.hpp"
#include "tools/trials/trial_json.hpp"

namespace cutape::cli {
namespace {

using replay::Standing;

Phrase standing_phrase(Standing standing) {
  if (standing == Standing::skipped) return {"skipped", Tone::doubtful};
  return standing == Standing::good ? Phrase("good", Tone::good) : Phrase("bad", Tone::bad);
}

Phrase cell_of(const replay::Trial& trial) {
  return {rerun::verdict_text(trial), verdict_phrase(rerun::verdict_on_release(trial)).tone};
}

Json json_of(const rerun::BisectRun& run, int at, const rerun::ReleaseTrial& trial) {
  Json json = trials::trial_json(trial.result);
  json.update({{"release", run.versions.at(at)},
               {"standing", standing_phrase(trial.standing).text},
               {"cause", or_null(store::unless_empty(trial.reason))},
               {"default", trial.by_default ? trials::trial_json(*trial.by_default) : Json()}});
  return json;
}

Json json_of(const rerun::BisectRun& run) {
  Json all = Json::array();
  Json skipped = Json::array();
  for (const auto& [at, trial] : run.trials) {
    all.push_back(json_of(run, at, trial));
    if (trial.standing == Standing::skipped) skipped.push_back(run.versions.at(at));
  }
  Json others = Json::array();
  for (const auto& other : run.other_faults) {
    for (const auto& [at, trial] : other) others.push_back(json_of(run, at, trial));
  }
  const auto version = [&](const std::optional<int>& at) {
    return or_null(store::unless_empty(run.version(at)));
  };
  return {{"trials", all},
          {"last_good", version(run.found.last_good)},
          {"first_bad", version(run.found.first_bad)},
          {"first_fixed", version(run.found.first_fixed)},
          {"skipped", skipped},
          {"other_faults", others},
          {"releases", run.versions},
          {"conclusions", run.conclusions()}};
}

}  // namespace

int bisect(const BisectOptions& options) {
  const store::Trace trace(options.trace);
  const std::vector<diagnose::Finding> findings = diagnose::diagnose(trace);
  const choice::Choice chosen = options.call.empty() ? choice::choose_by_findings(trace, findings)
                                                     : choice::choose_call(trace, options.call);
  const choice::Targets targets(trace, data_option(options));
  rerun::BisectWishes wishes{options.good, options.bad, options.slower_percent, options.every,
                             options.offline};
  // Without a call's name, the question is about the job.
  const choice::Targets as_captured(trace);  // --data is about the one call
  if (options.call.empty() && options.slower_percent <= 0) {
    for (const choice::Choice& other : choice::also_accused(trace, findings, chosen.outcome.call))
      wishes.other_faults.push_back(as_captured.of(other));
  }
  const rerun::BisectRun run =
      rerun::run_bisect(trace, findings, targets.of(chosen), rerun_options(options, ""), wishes);
  if (options.json) {
    print_json(json_of(run));
  } else {
    print_heading(chosen.outcome, chosen.reason);
    print();
    std::vector<Row> rows;
    for (const auto& [at, trial] : run.trials)
      rows.push_back({run.versions.at(at), standing_phrase(trial.standing), cell_of(trial.result.trial),
                      trial.by_default ? cell_of(trial.by_default->trial) : Phrase(""), trial.reason});
    const bool is_timed = run.baseline.has_value();
    print_table({"RELEASE", "", is_timed ? "TIMED" : "AS IN THE JOB", is_timed ? "" : "BY DEFAULT", "REASON"},
                rows);
    print();
    for (const std::string& line : run.conclusions()) print_sentence(line);
    if (chosen.outcome.function == "cudnnBackendExecute")
      print_sentence("that is for this graph; on another release the framework may build another");
  }
  if (run.found.first_bad) return problem_found;
  return run.obstacle.empty() &&
                 std::ranges::any_of(run.trials,
                                     [](const auto& each) { return each.second.standing == Standing::good; })
             ? done
             : cannot_run;
}

}  // namespace cutape::cli
