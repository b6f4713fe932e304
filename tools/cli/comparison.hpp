// Sets a replay's result beside what happened in the job.
#pragma once

#include "replay/worker/client.hpp"
#include "schema/store/trace.hpp"

namespace cutape::cli {

struct Comparison {
  Comparison(const store::Trace& trace, store::Outcome in_job, const replay::WorkerSetup& setup,
             replay::Trial replayed);

  // For a trial that ran nothing.
  explicit Comparison(store::Outcome in_job) : recorded(std::move(in_job)) {}

  store::Outcome recorded;
  replay::Trial trial;
  std::string library;  // the file that was used here
  bool reproduced = false;
  bool on_recorded_data = false;
  bool on_cpu = false;
  bool is_from_folder = false;  // the library is one of those that --libs names
  std::string explanation;      // of a call that failed in the job and passes here
  // Substitutions first, then the machines, then the rest.
  std::vector<std::string> differences;
};

}  // namespace cutape::cli
