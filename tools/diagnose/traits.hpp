// The facts about a call that the conditions in known_faults.json name.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "tools/diagnose/evidence.hpp"

namespace cutape::diagnose {

// It gives null for a call that has no such fact.
using Trait = std::function<nlohmann::json(const Case&, const store::Trace&)>;

// Throws std::out_of_range for an unknown name.
const Trait& trait_named(const std::string& name);

}  // namespace cutape::diagnose
