#include "tools/rerun/candidates.hpp"

#include <algorithm>

#include "replay/search/sweep_plan.hpp"

namespace cutape::rerun {

std::vector<NodeRef> candidates_of(Replayer& replayer, const Target& target, replay::Request request) {
  request.lists_candidates = true;
  return replay::candidates_in(replayer.run(target, request).trial);
}

std::optional<Comparison> run_candidate(Replayer& replayer, const Target& target,
                                        const replay::Request& request, const replay::CandidateName& wanted) {
  const std::vector<NodeRef> calls = candidates_of(replayer, target, request);
  auto found =
      std::ranges::find(calls, wanted, [](const NodeRef& call) { return replay::CandidateName::of(*call); });
  if (found == calls.end())
    found = std::ranges::find(calls, wanted.id,
                              [](const NodeRef& call) { return replay::CandidateName::of(*call).id; });
  if (found == calls.end()) return std::nullopt;
  return replayer.run(target, request.with_candidate(*found));
}

}  // namespace cutape::rerun
