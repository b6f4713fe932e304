// The trials that a trace keeps of a call's latest sweep.
#pragma once

#include <nlohmann/json.hpp>

#include "schema/store/trace.hpp"

namespace cutape::diagnose {

// An array, in the form of `sweep --json`. Throws BadInput for one that is damaged.
nlohmann::ordered_json stored_trials(const store::Trace& trace, Digest call);

}  // namespace cutape::diagnose
