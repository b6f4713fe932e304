// The other ways in which the library here could run a call.
#pragma once

#include "replay/execute/builder.hpp"

namespace cutape::replay {

// Each is the call with another engine and knobs: the heuristics' in their order, and then every engine bare.
std::vector<NodeRef> graph_candidates(Libraries& libraries, Builder& builder, const NodeRef& call);

// Likewise for a classic convolution or a cublasLtMatmul. Other calls have none. The builder must have its
// memory.
std::vector<NodeRef> algorithm_candidates(Libraries& libraries, Builder& builder, const NodeRef& call);

// A classic convolution with the workspace that its algorithm asks for; any other call as it is. Throws
// StepFailed if the algorithm declines.
NodeRef with_needed_workspace(Libraries& libraries, Builder& builder, const NodeRef& call);

}  // namespace cutape::replay
