#include "tools/rerun/remedy.hpp"

#include <fmt/core.h>

#include "replay/search/shrinking.hpp"
#include "tools/diagnose/slowness.hpp"

namespace cutape::rerun {
namespace {

// Rounds the product's sizes up, and says which.
NodeRef padded(NodeRef call, std::string& what) {
  for (const std::string name : {"m", "n", "k"}) {
    for (const replay::Dimension& each : replay::shrinkings_of(call).dimensions) {
      const std::int64_t size =
          (each.size + diagnose::row_multiple - 1) / diagnose::row_multiple * diagnose::row_multiple;
      const NodeRef larger = each.name == name && size != each.size ? each.resized(size) : nullptr;
      if (!larger) continue;
      call = larger;
      what += fmt::format("{} padded to {} and ", name, size);
    }
  }
  what += "packed rows";
  for (const replay::Simplification& each : replay::shrinkings_of(call).simplifications) {
    if (each.name == replay::packed_strides) return each.call;
  }
  return call;
}

}  // namespace

void measure_remedy(const store::Trace& trace, const Options& options, Comparison& result) {
  if (result.trial.gpu_us <= 0) return;
  const problem::Problem problem = problem::Problem::of(*trace.node(result.recorded.call));
  const std::optional<diagnose::Slowness> slow =
      diagnose::slowness_of(problem, trace.process(result.recorded.process));
  if (!slow) return;
  const Target target{result.recorded};
  replay::Request request = request_for(trace, target, options);
  request.repeat = 1;
  // The job's algorithm was chosen for the call as it was.
  if (problem.as<problem::LtMatmul>() != nullptr) request.call = request.call->with("algo", {});
  Options remedied = options;
  std::string what;
  if (slow->remedy == diagnose::Slowness::Remedy::tf32) {
    remedied.variables["NVIDIA_TF32_OVERRIDE"] = "1";
    what = "TF32";
  } else {
    request.call = padded(request.call, what);
  }
  const replay::Trial trial = Replayer(trace, remedied).run(target, request).trial;
  if (trial.verdict == replay::Verdict::passed && trial.gpu_us > 0) result.remedy = {what, trial.gpu_us};
}

}  // namespace cutape::rerun
