// What to run, and what came of it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "replay/reference/judgement.hpp"
#include "schema/model/value.hpp"
#include "schema/text/strings.hpp"

namespace cutape::replay {

struct Request {
  // The request for exactly this call's candidate, with the workspace that it asks for.
  [[nodiscard]] Request with_candidate(const NodeRef& candidate) const {
    Request own = *this;
    own.call = candidate;
    own.recorded_version.clear();
    own.recorded_success = own.keeps_choice = own.sizes_workspace = true;
    return own;
  }
  // Whether the job is known to have had another release than this one.
  [[nodiscard]] bool is_of_other_release(const std::string& version) const {
    return !recorded_version.empty() && recorded_version != version;
  }

  NodeRef call;
  std::uint64_t seed = 0;
  // What is known of the job.
  std::string recorded_version;  // of the library that the call went to
  bool recorded_success = true;
  bool job_had_gpu = true;
  // The bytes from each buffer's address to the end of its allocation, by path, where the trace has them.
  std::map<std::string, std::uint64_t> room = {};

  // For recorded data: the fields of an Inspection, and the trace that holds its chunks.
  NodeRef inspection = nullptr;
  std::string trace = {};
  double check_seconds = 0;  // of one core, for the reference on each kind of data
  std::int64_t repeat = 1;
  bool is_timed = true;
  bool keeps_choice = false;      // an engine or algorithm that declines is not replaced
  bool drops_choice = false;      // a graph gets the library's first choice, on the job's release too
  bool sizes_workspace = false;   // the call gets the workspace that it asks for, and not the job's
  bool lists_candidates = false;  // list the call's candidates, and run nothing
};

struct Machine {
  std::string library_version;
  std::string gpu;  // empty if there is none
  int compute_capability = 0;
  int multiprocessors = 0;
  int cuda_driver = 0;
  std::string driver_version;
  int gpu_count = 0;  // that are visible
};

// Whether a trial ran the engine, knobs, algorithm and layout that it was asked to.
enum class Fidelity : std::uint8_t { exact, substituted };

// What a call runs on.
enum class DataKind : std::uint8_t { recorded, synthetic };

inline std::string name_of(Fidelity fidelity) {
  return fidelity == Fidelity::exact ? "exact" : "substituted";
}

inline std::string name_of(DataKind data) {
  return data == DataKind::recorded ? "recorded" : "synthetic";
}

struct Trial {
  // Sets the trial's verdict and error from the judgement of its results.
  void adopt_judgement() {
    verdict = judgement.verdict;
    for (const std::string& problem : judgement.problems) error += (error.empty() ? "" : "\n") + problem;
  }

  [[nodiscard]] Fidelity fidelity() const {
    return substitutions.empty() ? Fidelity::exact : Fidelity::substituted;
  }

  Verdict verdict = Verdict::cannot_run;
  std::string status;            // the vendor's name; empty if the call gave none
  std::string error;             // the library's reason, or ours
  bool is_the_calls_own = true;  // the verdict is on the call, and not on a step that rebuilds its arguments
  std::string step;              // the step that the library refused
  std::string step_reason;       // the library's reason for that
  bool on_cpu = false;           // nothing ran, and the reference judged the job's own outputs
  bool has_run = false;          // with success, at least once
  std::string engine;
  std::vector<std::string> substitutions;  // of engine, knobs, algorithm or layout
  std::vector<std::string> notes;          // other ways in which this run differs from the job's
  double gpu_us = -1;
  double planning_us = -1;  // on the host, to make a graph's plan
  std::int64_t workspace_bytes = -1;
  std::vector<std::string> numerical_notes;  // of a cuDNN engine
  Judgement judgement;
  int outputs_match = -1;  // whether outputs equal the job's bit for bit: 0 or 1; -1 if not compared
  std::vector<std::string> mismatches;
  std::vector<std::int64_t> result_hashes;  // one for each run
  bool job_was_damaged = false;             // the job's outputs were not finite
  std::vector<std::string> candidates;      // encoded calls
  std::vector<std::string> foreign_parts;   // the library's parts that came from another folder
  bool context_lost = false;
  Machine machine;
};

inline bool declines(std::string_view status) {
  return contains(status, "NOT_SUPPORTED") || contains(status, "ARCH_MISMATCH");
}

// The library would not take the problem with this engine or algorithm.
inline bool is_declined(const Trial& trial) {
  return trial.verdict == Verdict::failed && !trial.has_run &&
         (!trial.is_the_calls_own || declines(trial.status));
}

}  // namespace cutape::replay
