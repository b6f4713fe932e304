// Runs a trace's call in a worker, or judges it on the CPU.
#pragma once

#include "replay/worker/locate.hpp"
#include "tools/choice/target.hpp"
#include "tools/releases/cache.hpp"
#include "tools/rerun/comparison.hpp"
#include "tools/rerun/options.hpp"

namespace cutape::rerun {

using choice::Target;

// The request for the call as the job made it.
replay::Request request_for(const store::Trace& trace, const Target& target, const Options& options);

// Memory that a CUDA graph allocates for itself has no pages yet during stream capture, so the driver takes
// it for the host's. This puts such buffers of a captured call on the GPU, and returns a note if there were
// any.
std::string restore_graph_memory(const store::Trace& trace, const Target& target, replay::Request& request);

class Replayer {
 public:
  Replayer(const store::Trace& trace, const Options& options)
      : trace_(trace),
        has_folder_(!options.libraries.empty()),
        variables_(options.variables),
        locator_(releases::folder_of(options.libraries, trace, options.note)),
        worker_(options.timeout_seconds) {}

  Comparison run(const Target& target, replay::Request request);

 private:
  const store::Trace& trace_;
  bool has_folder_;
  std::map<std::string, std::string> variables_;
  replay::Locator locator_;
  replay::WorkerClient worker_;
  std::map<std::pair<std::int64_t, int>, replay::WorkerSetup> setups_;
};

// Judges what the job got by the reference alone. The target must have recorded data.
Comparison judge_on_cpu(const store::Trace& trace, const Target& target, double check_seconds,
                        std::uint64_t seed);

}  // namespace cutape::rerun
