#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "schema/model/error.hpp"
#include "schema/store/bundle_file.hpp"
#include "schema/text/quantities.hpp"
#include "schema/text/strings.hpp"
#include "tools/choice/tuning.hpp"
#include "tools/cli/json.hpp"
#include "tools/cli/run_options.hpp"
#include "tools/cli/trial_output.hpp"
#include "tools/cli/upgrade_output.hpp"
#include "tools/rerun/cards.hpp"
#include "tools/trials/stored_times.hpp"
#include "tools/trials/trial_json.hpp"

namespace cutape::cli {
namespace {

using replay::DataKind;
using rerun::Comparison;
using rerun::NextStep;

std::string next_text(const Comparison& result, const ReplayOptions& options) {
  const auto words = [&](const std::string& verb) {
    return options.call.empty() ? std::vector{verb, options.trace}
                                : std::vector{verb, options.trace, options.call};
  };
  // The other verbs run on the first GPU.
  if (!options.device.empty() && is_fault(result.trial.verdict))
    return next_command(words("replay"), options, options.libraries) + " --device all";
  switch (rerun::next_step(result)) {
    case NextStep::judge_on_cpu:
      return command_text(words("replay")) + " --cpu";
    case NextStep::check:
      return next_command(words("replay"), options, options.libraries) + " --check" +
             (options.device.empty() ? "" : " --device " + options.device);
    case NextStep::sweep:
      return next_command(words("sweep"), options, options.libraries);
    case NextStep::bundle:
      if (store::is_bundle(options.trace)) break;
      return next_command(words("bundle"), without_data(options), options.libraries) + " -o fault.tar.gz" +
             (result.is_on_recorded_data() ? " --with-data" : "");
    case NextStep::none:
      break;
  }
  return {};
}

int exit_code(const std::vector<Comparison>& results, bool all) {
  const Comparison* worst = rerun::worst_of(results, !all);
  if (worst == nullptr) return done;
  if (is_fault(worst->trial.verdict)) return problem_found;
  print_note(fmt::format("cannot {} {}: {}", worst->trial.on_cpu ? "judge" : "replay",
                         call_id(worst->recorded.call), first_line(worst->trial.error)));
  return cannot_run;
}

int card_number(const std::string& text) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0)
    throw BadInput(
        fmt::format("--device is '{}', and must be all, or the number of a visible GPU from 0", text));
  return number;
}

// The calls that --all leaves out, by the reason. A captured candidate stays, since the user asked for it.
using Skipped = std::map<std::string, std::vector<Digest>>;

Json common_json(const Skipped& skipped, const std::string& chosen_because, const ReplayOptions& options) {
  Json left_out = Json::array();
  for (const auto& [reason, calls] : skipped) {
    for (const Digest call : calls) left_out.push_back({{"call", call_id(call)}, {"reason", reason}});
  }
  return {{"trials", Json::array()},
          {"skipped", left_out},
          {"seed", options.seed},
          {"chosen_because", or_null(store::unless_empty(chosen_because))}};
}

int print_cards(const rerun::Cards& cards, const choice::Choice& chosen, const ReplayOptions& options) {
  Json all = Json::array();
  std::vector<Row> rows;
  for (const Comparison& result : cards.results) {
    const replay::Trial& trial = result.trial;
    std::vector<std::string> bits;
    for (const std::int64_t hash : std::set(trial.result_hashes.begin(), trial.result_hashes.end()))
      bits.push_back(call_id(hash));
    all.push_back(trials::trial_json(result));
    all.back().update({{"device", rows.size()}, {"gpu", trial.machine.gpu}, {"result_hashes", bits}});
    rows.push_back({std::to_string(rows.size()), trial.machine.gpu, verdict_phrase(trial.verdict),
                    bits.size() == 1 ? bits.front() : counted(std::ssize(bits), "result"),
                    trial.error.empty() && is_fault(trial.verdict) ? trial.status : first_line(trial.error)});
  }
  Json suspects = Json::array();
  for (const auto& [card, bad_runs, runs] : cards.suspects)
    suspects.push_back({{"device", card}, {"bad_runs", bad_runs}, {"runs", runs}});
  if (options.json) {
    Json json = common_json({}, chosen.reason, options);
    json["trials"] = all;
    json["devices"] = {{"verdict", name_of(cards.verdict)}, {"suspects", suspects}, {"message", cards.text}};
    print_json(json);
  } else {
    print_heading(chosen.outcome, chosen.reason);
    print_table({">GPU", "MODEL", "VERDICT", "BITS", "REASON"}, rows);
    print_sentence(cards.text);
  }
  const int code = exit_code(cards.results, false);
  return code == done && cards.results.size() > 1 && cards.verdict != rerun::Cards::Verdict::same
             ? problem_found
             : code;
}

Skipped leave_out(const store::Trace& trace, std::vector<choice::Target>& calls) {
  Skipped skipped;
  for (const Digest call : choice::warm_ups(trace)) skipped[choice::warm_up_reason].push_back(call);
  const std::set<Digest> discarded = choice::discarded_candidates(trace);
  const auto is_discarded = [&](const choice::Target& target) {
    return target.inspected == nullptr && discarded.contains(target.outcome.call);
  };
  for (const choice::Target& target : calls) {
    if (is_discarded(target)) skipped[choice::tuning_reason].push_back(target.outcome.call);
  }
  std::erase_if(calls, is_discarded);
  return skipped;
}

// A target has only the worst way in which its call ended, and the job spent time on all of them.
void count_every_outcome(const store::Trace& trace, std::vector<choice::Target>& calls) {
  std::map<Digest, std::int64_t> counts;
  for (const store::Outcome& outcome : trace.outcomes()) counts[outcome.call] += outcome.count;
  for (choice::Target& target : calls) target.outcome.count = counts[target.outcome.call];
}

void print_skipped(const Skipped& skipped) {
  for (const auto& [reason, calls] : skipped)
    print_note(fmt::format(
        "skipped {}: {}",
        calls.size() == 1 ? "call " + call_id(calls.front()) : counted(std::ssize(calls), "call"), reason));
}

// A trace with tensors takes a while to write, so the results go out first.
void keep_times(const std::vector<rerun::Column>& columns, const ReplayOptions& options) {
  std::fflush(stdout);
  trials::keep_times(store::trace_named(options.trace), columns, print_note);
}

int print_releases(const std::vector<rerun::Column>& columns, Json json, const ReplayOptions& options) {
  json.update(columns_json(columns));
  options.json ? print_json(json) : print_columns(columns);
  if (options.all) keep_times(columns, options);
  std::vector<Comparison> results;
  for (const rerun::Column& column : columns) {
    for (const rerun::Cell& cell : column.cells) results.push_back(cell.result);
  }
  return exit_code(results, options.all);
}

}  // namespace

int replay(const ReplayOptions& options) {
  const store::Trace trace(options.trace);
  const auto chosen = options.all ? std::nullopt : std::optional(choice::choose_call(trace, options.call));
  if (options.cpu && data_option(options) == DataKind::synthetic)
    throw BadInput("--cpu judges recorded outputs, so it cannot take --data synthetic");
  const bool has_columns = options.libraries.size() > 1;
  if (has_columns && !options.device.empty()) throw BadInput("--device takes one --libs at most");
  const choice::Targets targets(trace, options.cpu ? DataKind::recorded : data_option(options));
  const rerun::Options how =
      rerun_options(options, options.libraries.empty() ? "" : options.libraries.front());
  const rerun::Checking checking{options.check, options.cpu, options.check_seconds};
  std::vector<choice::Target> calls = chosen ? std::vector{targets.of(*chosen)} : targets.all();
  count_every_outcome(trace, calls);
  if (chosen && options.device == "all")
    return print_cards(replay_on_all_cards(trace, calls.front(), how, checking), *chosen, options);
  const Skipped skipped = chosen ? Skipped{} : leave_out(trace, calls);
  if (!options.json) print_skipped(skipped);
  Json json = common_json(skipped, chosen ? chosen->reason : "", options);
  if (has_columns && !calls.empty()) {
    const std::vector<rerun::Column> columns =
        compare_releases(trace, calls, how, options.libraries, checking);
    return print_releases(columns, json, options);
  }
  const std::vector<Comparison> results =
      options.device.empty()
          ? replay_calls(trace, calls, how, checking)
          : std::vector{replay_on_card(trace, calls.front(), how, checking, card_number(options.device))};
  if (options.json) {
    for (const Comparison& result : results) json["trials"].push_back(trials::trial_json(result));
    print_json(json);
  } else if (chosen) {
    print_trial(trace, results.front(), chosen->reason, options.seed);
    print_next(next_text(results.front(), options));
  } else if (results.empty()) {
    print_note(options.trace + " holds no compute calls, so nothing was replayed");
  } else {
    print_trials(results, options.seed);
  }
  if (options.all) keep_times({rerun::column_of(results)}, options);
  return exit_code(results, options.all);
}

}  // namespace cutape::cli
