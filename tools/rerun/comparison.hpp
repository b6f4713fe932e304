// Sets a replay's result beside what happened in the job.
#pragma once

#include "replay/search/symptom.hpp"
#include "replay/worker/client.hpp"
#include "schema/problem/terms/unread.hpp"
#include "schema/store/trace.hpp"

namespace cutape::rerun {

struct Comparison {
  Comparison(const store::Trace& trace, store::Outcome in_job, const replay::WorkerSetup& setup,
             replay::Trial replayed);

  // For a trial that ran nothing.
  Comparison(const store::Trace& trace, store::Outcome in_job);

  [[nodiscard]] bool is_on_recorded_data() const { return data == replay::DataKind::recorded; }

  // What the job spent on the call, if each occurrence took as long as it does here.
  [[nodiscard]] double total_us() const {
    return std::max(trial.gpu_us, 0.0) * static_cast<double>(recorded.count);
  }
  [[nodiscard]] std::optional<double> tflops() const {
    return operations && trial.gpu_us > 0 ? std::optional(*operations / trial.gpu_us / 1e6) : std::nullopt;
  }

  struct Remedy {
    std::string what;
    double gpu_us;
  };

  store::Outcome recorded;
  std::string origin;                // "the job", unless the trace is one that `minimize` made
  std::optional<double> operations;  // of arithmetic
  std::optional<Remedy> remedy;      // for a slow call
  replay::Trial trial;
  std::string library;  // the file that was used here
  bool reproduced = false;
  replay::DataKind data = replay::DataKind::synthetic;
  bool is_at_home = false;      // it ran on the job's release, driver and model of GPU
  bool is_from_folder = false;  // the library is one of those that --libs names
  // Of a call that failed in the job and passes here, or that fails for the job's own mistake.
  std::string explanation;
  bool is_jobs_mistake = false;
  std::string precision;  // what a check of the results has had to allow for, such as TF32
  // Substitutions come first, then the machines, then the rest.
  std::vector<std::string> differences;
  std::vector<problem::Unread> unread;  // with any, the call's results are unchecked
};

// What the trace says of the fault that a trial of `tried` is to reproduce.
replay::Symptom job_symptom(const store::Trace& trace, const store::Outcome& recorded, const Node& tried);

}  // namespace cutape::rerun
