#include "replay/search/symptom.hpp"

#include <algorithm>

#include "schema/text/strings.hpp"

namespace cutape::replay {
namespace {

// The library's reason without its numbers, since it quotes sizes that change as a call shrinks.
std::string reason_of(const Trial& trial) {
  const std::string& reason = trial.is_the_calls_own ? trial.error : trial.step_reason;
  std::string text = first_line(reason);
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

template <class T>
bool agrees(const std::optional<T>& known, const T& seen) {
  return !known || *known == seen;
}

}  // namespace

std::set<std::string> outputs_of(const Trial& trial) {
  const auto found = trial.judgement.faulty_outputs.find(trial.verdict);
  return found != trial.judgement.faulty_outputs.end() ? found->second : std::set<std::string>{};
}

Symptom Symptom::of(const JobEnding& job) {
  Symptom symptom;
  symptom.is_the_jobs = true;
  if (job.succeeded) return symptom;
  symptom.status = job.status;
  // What the job asked in preparation is a step on the way to the trial's call.
  if (!job.was_preparation) symptom.is_the_calls_own = true;
  if (job.status) symptom.verdicts.push_back(Verdict::failed);
  if (!job.status && (job.faulted || job.vanished)) symptom.verdicts.push_back(Verdict::crashed);
  // A job that was stopped from outside may have hung. One that faulted did not.
  if (!job.status && !job.faulted) symptom.verdicts.push_back(Verdict::timed_out);
  return symptom;
}

Symptom Symptom::of(const Trial& fault) {
  return {{fault.verdict},
          fault.status,
          fault.is_the_calls_own,
          fault.engine,
          fault.step,
          fault.verdict == Verdict::failed ? std::optional(reason_of(fault)) : std::nullopt,
          outputs_of(fault)};
}

bool reproduces(const Trial& trial, const Symptom& symptom) {
  // A NaN repeats the job's fault without having the job's bits, but a wrong number must have the job's bits.
  if (symptom.is_the_jobs && trial.verdict == Verdict::non_finite)
    return trial.on_cpu || trial.job_was_damaged;
  if (symptom.is_the_jobs && trial.verdict == Verdict::wrong_result)
    return trial.on_cpu || trial.outputs_match == 1;
  return std::ranges::count(symptom.verdicts, trial.verdict) > 0 && agrees(symptom.status, trial.status) &&
         agrees(symptom.is_the_calls_own, trial.is_the_calls_own) && agrees(symptom.engine, trial.engine) &&
         agrees(symptom.step, trial.step) && agrees(symptom.reason, reason_of(trial)) &&
         agrees(symptom.outputs, outputs_of(trial));
}

}  // namespace cutape::replay
