// Shrinks a trace's failing call in workers, and records the smallest call as a new trace.
#pragma once

#include "replay/search/flakiness.hpp"
#include "replay/search/minimizer.hpp"
#include "tools/rerun/replayer.hpp"

namespace cutape::rerun {

struct Limits {
  double seconds = 600;
  std::function<bool()> is_interrupted;
};

struct MinimizeRun {
  replay::Minimized smallest;
  replay::Flakiness flakiness;
  int runs = 0;
  Digest recorded_call = 0;  // the smallest call, as the new trace knows it
  std::string workaround;    // a candidate that passes the whole call, and fails no smaller one that was kept
};

// "attention bwd ...: non-finite in dK, dV". It quotes none of the job's values.
std::string text_of(const replay::Find& find);

// At a limit it records the smallest call so far. Throws BadInput if the call does not fail.
MinimizeRun run_minimize(const store::Trace& trace, const Target& target, const Options& options,
                         const Limits& limits, const std::string& output);

}  // namespace cutape::rerun
