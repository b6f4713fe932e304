// The one definition of "reproduced": a trial reproduces a fault if it agrees with all that is known of the
// fault.
//
// Little is known of a fault in the job, while everything is known of a fault in an earlier trial.
#pragma once

#include "replay/execute/trial.hpp"

namespace cutape::replay {

// How a call ended in the job.
struct JobEnding {
  bool succeeded = true;
  std::optional<std::string> status = std::nullopt;  // none if the call never returned
  bool faulted = false;                              // the process died of a signal such as SIGSEGV
  bool vanished = false;                             // the process left no word of how it ended
  // The job's call was a question or a plan, and the trial makes the computation that it was about.
  bool was_preparation = false;
};

// A field that is unset is unknown, and any trial agrees with that field.
struct Symptom {
  static Symptom of(const JobEnding& job);
  static Symptom of(const Trial& fault);

  std::vector<Verdict> verdicts = {};  // a trial may have any one of these verdicts
  std::optional<std::string> status = std::nullopt;
  std::optional<bool> is_the_calls_own = std::nullopt;
  std::optional<std::string> engine = std::nullopt;
  std::optional<std::string> step = std::nullopt;               // empty if no step was refused
  std::optional<std::string> reason = std::nullopt;             // its first line, without numbers
  std::optional<std::set<std::string>> outputs = std::nullopt;  // those that earned the verdict
  // If set, a fault in a trial's outputs counts only if the job's recorded outputs have the fault too.
  bool is_the_jobs = false;
};

// The outputs that earned the trial its verdict.
std::set<std::string> outputs_of(const Trial& trial);

bool reproduces(const Trial& trial, const Symptom& symptom);

}  // namespace cutape::replay
