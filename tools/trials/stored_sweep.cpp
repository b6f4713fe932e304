#include "tools/trials/stored_sweep.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "schema/model/error.hpp"
#include "schema/text/strings.hpp"

namespace cutape::trials {
namespace {

using replay::DataKind;
using replay::Fidelity;
using replay::SweepTrial;

BadInput damaged(const store::Trace& trace) {
  return BadInput{trace.path().string() + " is damaged: a trial cannot be read"};
}

// A key that is absent or null has no value. One of another type throws a Json::exception.
template <class T>
std::optional<T> optional_of(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

std::string text_of(const Json& json, const char* key) {
  return optional_of<std::string>(json, key).value_or("");
}

// The first release stored no cause, and worded a refused step as "before the call, STEP failed: CAUSE".
std::string cause_in_first_release(const SweepTrial& trial) {
  if (trial.verdict == replay::Verdict::passed) return {};
  const std::string rest = after(trial.reason, " failed: ");
  const std::string line = first_line(rest);
  return line.empty() || line.starts_with("before the call") ? trial.status : line;
}

std::optional<SweepTrial> read_trial(const Json& json) {
  const auto verdict = replay::verdict_named(json.at("verdict").get<std::string>());
  if (!verdict) return std::nullopt;
  SweepTrial trial;
  trial.verdict = *verdict;
  trial.candidate = replay::CandidateName::parse(json.at("candidate").get<std::string>());
  trial.release = json.at("library_version").get<std::string>();
  trial.fidelity = json.at("fidelity").get<std::string>() == name_of(Fidelity::exact) ? Fidelity::exact
                                                                                      : Fidelity::substituted;
  // Whatever is not known to be synthetic is kept private, as the job's data is.
  trial.data = json.at("data").get<std::string>() == name_of(DataKind::synthetic) ? DataKind::synthetic
                                                                                  : DataKind::recorded;
  trial.is_jobs_choice = json.value("job_choice", false);
  trial.reproduced = json.value("reproduced", false);
  trial.library = text_of(json, "library");
  trial.engine = text_of(json, "engine");
  trial.status = text_of(json, "status");
  trial.reason = text_of(json, "reason");
  trial.cause = json.contains("cause") ? text_of(json, "cause") : cause_in_first_release(trial);
  trial.numerical_notes = json.value("numerical_notes", std::vector<std::string>{});
  trial.accuracy = {json.contains("checks"), json.value("checked", false)};
  if (json.contains("error"))
    trial.accuracy.error = json["error"].is_number() ? json["error"].get<double>() : HUGE_VAL;
  trial.gpu_us = optional_of<double>(json, "gpu_us");
  trial.workspace_bytes = optional_of<std::int64_t>(json, "workspace_bytes");
  return trial;
}

store::StoredTrial row_of(Digest call, std::int64_t started_ns, std::size_t number, const SweepTrial& trial,
                          const Json& json) {
  return {call,
          started_ns,
          static_cast<std::int64_t>(number),
          trial.release,
          trial.candidate.full_text(),
          name_of(trial.verdict),
          json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace

Json stored_json(const store::Trace& trace, Digest call) {
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth > 8) throw damaged(trace);
    return true;
  };
  Json all = Json::array();
  for (const std::string& text : trace.latest_sweep(call)) {
    Json trial = Json::parse(text, limit_depth, false);
    if (!trial.is_object()) throw damaged(trace);
    // A bundle of the first release has no key for a reason that it left out.
    trial.emplace("reason", nullptr);
    all.push_back(std::move(trial));
  }
  return all;
}

replay::Sweep read_sweep(const store::Trace& trace, Digest call) try {
  const Json all = stored_json(trace, call);
  replay::Sweep sweep;
  for (const Json& json : all) {
    std::optional<SweepTrial> trial = read_trial(json);
    if (!trial) throw damaged(trace);
    sweep.trials.push_back(std::move(*trial));
  }
  if (all.empty()) return sweep;
  sweep.planned = all.front().value("planned", all.size());
  sweep.why_unlisted = optional_of<std::string>(all.front(), "unlisted");
  return sweep;
} catch (const Json::exception&) {
  throw damaged(trace);
}

std::vector<store::StoredTrial> rows_of(const store::Outcome& call, const replay::Sweep& sweep) {
  std::vector<store::StoredTrial> rows;
  for (const SweepTrial& trial : sweep.trials)
    rows.push_back(row_of(call.call, 1, rows.size(), trial, trial_json(call, sweep, trial)));
  return rows;
}

void SweepWriter::add_latest(const rerun::SweepRun& run) {
  if (!has_kept_all_) return;
  const std::size_t number = run.comparisons.size() - 1;
  try {
    store::leave_trial(trace_, row_of(run.comparisons.back().recorded.call, started_ns_, number,
                                      run.sweep.trials.back(), trial_json(run, number)));
  } catch (const BadInput& error) {
    has_kept_all_ = false;
    note_(fmt::format("{}; the trials are not kept in it", error.what()));
  }
}

void SweepWriter::finish() const {
  try {
    store::update_trace(trace_);
  } catch (const BadInput& error) {
    note_(fmt::format("{}; the trials wait beside it", error.what()));
  }
}

}  // namespace cutape::trials
