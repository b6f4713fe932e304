// What to run, and what came of it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/model/value.hpp"

namespace cutape::replay {

// The names are those of the command's interface.
namespace verdict {
inline constexpr const char* passed = "passed";
inline constexpr const char* failed = "failed";
inline constexpr const char* crashed = "crashed";
inline constexpr const char* timed_out = "timed-out";
inline constexpr const char* cannot_run = "cannot-run";
}  // namespace verdict

struct Request {
  NodeRef call;
  std::uint64_t seed = 0;
  // What is known of the job.
  std::string recorded_version;  // of the library that the call went to
  bool recorded_success = true;
  bool job_had_gpu = true;
  bool was_captured = false;  // into a CUDA graph, and so not run at the time
};

struct Machine {
  std::string library_version;
  std::string gpu;  // empty if there is none
  int compute_capability = 0;
  int multiprocessors = 0;
  int cuda_driver = 0;
  std::string driver_version;
};

struct Trial {
  std::string verdict;
  std::string status;            // the vendor's name; empty if the call gave none
  std::string error;             // the library's reason, or ours
  bool is_the_calls_own = true;  // and not that of a step that rebuilds its arguments
  std::string engine;
  std::vector<std::string> substitutions;  // of engine, knobs, algorithm or layout
  std::vector<std::string> notes;          // other ways in which this run differs from the job's
  double gpu_us = -1;
  std::int64_t workspace_bytes = -1;
  int outputs_finite = -1;  // or 0 or 1, where they were looked at
  bool context_lost = false;
  Machine machine;
};

}  // namespace cutape::replay
