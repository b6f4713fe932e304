// Gathers the costly details of an event. They are taken before a call's first occurrence, because a
// crash leaves no later chance, and again at a failure.
#pragma once

#include "interpose/capture/call_tree.hpp"

namespace cutape::session {

// Python frames, and return addresses with the files that they lie in, for symbols to be looked up outside
// the job.
Value stack_evidence(const capture::HostMemory& memory, std::uintptr_t caller);

// Each pointer's address, memory space, device and allocation, by its path. Null if there are none.
Value pointer_evidence(const capture::Invocation& call, const capture::CallTree& tree,
                       const capture::Findings& findings, capture::SpaceCache& spaces);

// Whether frameworks provoke this failure on purpose, to learn what is supported.
bool is_probe(const capture::Invocation& call, const Node& tree, std::int32_t status);

}  // namespace cutape::session
