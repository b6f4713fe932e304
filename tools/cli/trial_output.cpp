#include "tools/cli/trial_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "replay/reference/accuracy.hpp"
#include "schema/problem/unread.hpp"
#include "schema/text/quantities.hpp"
#include "tools/diagnose/account.hpp"

namespace cutape::cli {
namespace {

using replay::Verdict;
using rerun::Comparison;

std::string data_text(const Comparison& result, std::uint64_t seed) {
  if (result.trial.on_cpu) return result.origin + "'s inputs and outputs; nothing ran on a GPU";
  return result.is_on_recorded_data() ? result.origin + "'s own"
                                      : fmt::format("synthetic (seed {}), not the job's", seed);
}

std::string match_text(const Comparison& result) {
  const replay::Trial& trial = result.trial;
  if (trial.outputs_match < 0) return {};
  return trial.outputs_match == 1
             ? result.origin + "'s, bit for bit"
             : fmt::format("not {}'s: {}", result.origin, fmt::join(trial.mismatches, "; "));
}

bool passed_unchecked(const Comparison& result) {
  return result.trial.verdict == Verdict::passed && !result.unread.empty() &&
         result.recorded.category == "compute";
}

// What follows the verdict's name.
std::string beside_the_job(const Comparison& result) {
  const Verdict verdict = result.trial.verdict;
  if (result.trial.on_cpu) return {};
  if (result.reproduced) return fmt::format(", as in {}: reproduced", result.origin);
  if (verdict == Verdict::cannot_run || result.recorded.succeeded()) return {};
  if (verdict != Verdict::passed) return ", but not as in " + result.origin;
  return result.recorded.status ? fmt::format(" here, though it failed in {}: not reproduced", result.origin)
                                : " here, though it had not returned in " + result.origin;
}

std::string remedy_text(const Comparison& result) {
  if (!result.remedy) return {};
  return fmt::format("with {}, it takes {}, which is {:.1f} times as fast", result.remedy->what,
                     duration_text(result.remedy->gpu_us * 1e3), result.trial.gpu_us / result.remedy->gpu_us);
}

// The cells of a call's count, time, share and speed. A library's own calls are part of their caller's time.
Row time_cells(const Comparison& result, double total_us) {
  const std::string count = count_text(result.recorded.count);
  if (result.trial.gpu_us < 0) return {count, "", "", ""};
  const std::optional<double> tflops = result.tflops();
  return {count, duration_text(result.trial.gpu_us * 1e3),
          result.recorded.nested || total_us <= 0
              ? ""
              : fmt::format("{:.1f}%", 100 * result.total_us() / total_us),
          tflops ? fmt::format("{:.1f}", *tflops) : ""};
}

// What a table's row has no room for.
std::vector<std::string> remarks_on(const Comparison& result) {
  const replay::Trial& trial = result.trial;
  std::vector<std::string> remarks = result.differences;
  if (!result.explanation.empty())
    remarks.push_back((result.is_jobs_mistake ? "" : "failed in the job, passes alone: ") +
                      result.explanation);
  if (result.remedy) remarks.push_back(remedy_text(result));
  if (!result.precision.empty()) remarks.push_back(result.precision);
  if (trial.verdict != Verdict::passed)
    remarks.push_back((trial.verdict == Verdict::failed ? trial.status + " " : "") + trial.error);
  if (trial.outputs_match == 0) remarks.push_back("the outputs are " + match_text(result));
  remarks.insert(remarks.end(), trial.judgement.remarks.begin(), trial.judgement.remarks.end());
  if (!result.unread.empty()) remarks.push_back("unchecked: " + not_understood_text(result.unread));
  for (const replay::Check& check : trial.judgement.checks) {
    if (check.compared == 0 && std::ranges::count(remarks, "unchecked: " + check.why_unchecked) == 0)
      remarks.push_back("unchecked: " + check.why_unchecked);
  }
  return remarks;
}

std::string data_totals(const std::vector<Comparison>& results, std::uint64_t seed) {
  const auto recorded = std::ranges::count(results, true, &Comparison::is_on_recorded_data);
  const auto matching =
      std::ranges::count(results, 1, [](const Comparison& result) { return result.trial.outputs_match; });
  if (recorded == 0) return fmt::format("on synthetic data (seed {})", seed);
  if (results.front().trial.on_cpu) return "by the CPU reference";
  const auto compared = std::ranges::count_if(
      results, [](const Comparison& result) { return result.trial.outputs_match >= 0; });
  return fmt::format(
      "{} on {}'s data, of which {} gave its outputs bit for bit{}", recorded, results.front().origin,
      matching, compared < recorded ? fmt::format(" and {} had none to compare", recorded - compared) : "");
}

}  // namespace

Phrase verdict_phrase(Verdict verdict, const std::string& rest) {
  return {name_of(verdict) + rest, is_fault(verdict)                ? Tone::bad
                                   : verdict == Verdict::passed     ? Tone::good
                                   : verdict == Verdict::cannot_run ? Tone::doubtful
                                                                    : Tone::plain};
}

void print_heading(const store::Outcome& call, const std::string& reason) {
  print(fmt::format("call {}  {}{}", call_id(call.call), call.function,
                    reason.empty() ? "" : "  (" + reason + ")"));
  print_field("summary", call.summary);
}

void print_unread(const std::vector<problem::Unread>& unread) {
  std::string lines;
  for (const problem::Unread& item : unread) lines += text_of(item) + "\n";
  if (!unread.empty())
    print_field("unread", lines + "cutape does not understand " + (unread.size() > 1 ? "these" : "this") +
                              ", so the call is unchecked");
}

void print_trial(const store::Trace& trace, const Comparison& result, const std::string& reason,
                 std::uint64_t seed) {
  const replay::Trial& trial = result.trial;
  print_heading(result.recorded, reason);
  if (trace.process(result.recorded.process).is_replay())
    print_field("origin", diagnose::origin_of(trace, result.recorded));
  print_field("verdict",
              verdict_phrase(trial.verdict,
                             beside_the_job(result) + (passed_unchecked(result) ? ", but unchecked" : "")));
  print_unread(result.unread);
  print_field("because", result.explanation);
  print_field("recorded", result.recorded.status.value_or(diagnose::brief_status(trace, result.recorded)));
  if (!result.trial.on_cpu) print_field("replayed", trial.status);
  print_field("reason", trial.error);
  if (trial.verdict == Verdict::cannot_run) return;
  if (!result.trial.on_cpu)
    print_field("fidelity", name_of(trial.fidelity()) + (trial.engine.empty() ? "" : ": " + trial.engine));
  print_field("data", data_text(result, seed));
  print_field("outputs", match_text(result));
  for (const std::string& remark : trial.judgement.remarks) print_field("outputs", remark);
  for (const replay::Check& check : trial.judgement.checks) {
    // The printed reason already holds the text of a raised check, unless something worse came after the
    // check.
    if (!check.is_raised || trial.verdict != trial.judgement.verdict) print_field("check", check.text());
  }
  print_field("precision", result.precision);
  if (trial.gpu_us >= 0)
    print_field("GPU time", duration_text(trial.gpu_us * 1e3) + " on " + trial.machine.gpu);
  print_field("remedy", remedy_text(result));
  if (trial.workspace_bytes > 0) print_field("workspace", size_text(trial.workspace_bytes));
  print_field("library", trial.machine.library_version + " " + result.library);
  for (const std::string& difference : result.differences) print_field("difference", difference);
}

void print_trials(std::vector<Comparison> results, std::uint64_t seed) {
  std::ranges::stable_sort(results, std::greater(), &Comparison::total_us);
  double total_us = 0;
  for (const Comparison& result : results) total_us += result.recorded.nested ? 0 : result.total_us();
  const bool has_checks = std::ranges::any_of(
      results, [](const Comparison& result) { return !result.trial.judgement.checks.empty(); });
  std::vector<std::string> headings = {"CALL",   "VERDICT",  "FIDELITY", ">COUNT", ">GPU TIME",
                                       ">SHARE", ">TFLOP/S", "FUNCTION", "SUMMARY"};
  if (has_checks) headings.insert(headings.begin() + 2, ">ERROR");
  std::vector<Row> rows;
  std::map<std::string, std::int64_t> verdicts;
  std::map<std::string, std::vector<Digest>> remarks;
  for (const Comparison& result : results) {
    const replay::Trial& trial = result.trial;
    rows.push_back({call_id(result.recorded.call),
                    verdict_phrase(trial.verdict, result.reproduced          ? " (reproduced)"
                                                  : passed_unchecked(result) ? " (unchecked)"
                                                                             : ""),
                    trial.verdict == Verdict::cannot_run ? "" : name_of(trial.fidelity()),
                    result.recorded.function, result.recorded.summary});
    const Row times = time_cells(result, total_us);
    rows.back().insert(rows.back().end() - 2, times.begin(), times.end());
    if (has_checks) rows.back().insert(rows.back().begin() + 2, replay::Accuracy::of(trial.judgement).text());
    ++verdicts[name_of(trial.verdict)];
    for (const std::string& remark : remarks_on(result)) remarks[remark].push_back(result.recorded.call);
  }
  print_table(headings, rows);
  print();
  for (const auto& [remark, calls] : remarks)
    print_field(calls.size() == 1 ? call_id(calls.front()) : counted(std::ssize(calls), "call"), remark);
  std::set<std::string> libraries;
  for (const Comparison& result : results) {
    if (result.trial.verdict != Verdict::cannot_run)
      libraries.insert(result.trial.machine.library_version + " " + result.library);
  }
  for (const std::string& library : libraries) print_field("library", library);
  std::vector<std::string> totals;
  for (const auto& [word, count] : verdicts) totals.push_back(count_text(count) + " " + word);
  if (!libraries.empty()) totals.push_back(data_totals(results, seed));
  print(fmt::format("{}", fmt::join(totals, ", ")));
}

}  // namespace cutape::cli
