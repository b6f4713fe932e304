// Sets a replay's result beside what happened in the job.
#pragma once

#include "replay/worker/client.hpp"
#include "schema/store/trace.hpp"

namespace cutape::cli {

struct Comparison {
  Comparison(const store::Trace& trace, store::Outcome in_job, const replay::WorkerSetup& setup,
             replay::Trial replayed);

  store::Outcome recorded;
  replay::Trial trial;
  std::string library;  // the file that was used here
  bool reproduced = false;
  std::string explanation;  // of a call that failed in the job and passes here
  // Substitutions first, then the machines, then the rest.
  std::vector<std::string> differences;
};

}  // namespace cutape::cli
