// Runs a call with an engine or algorithm that is known by its number, whichever release or size it is on.
#pragma once

#include "replay/search/candidate_name.hpp"
#include "tools/rerun/replayer.hpp"

namespace cutape::rerun {

// The request's call under each candidate that the replayer's library has for it, its favourites first.
std::vector<NodeRef> candidates_of(Replayer& replayer, const Target& target, replay::Request request);

// Tries the wanted candidate, or else the first with its number. Nothing if the library has neither.
std::optional<Comparison> run_candidate(Replayer& replayer, const Target& target,
                                        const replay::Request& request, const replay::CandidateName& wanted);

}  // namespace cutape::rerun
