#pragma once

#include <nlohmann/json_fwd.hpp>

#include "schema/store/trace.hpp"

namespace cutape::report {

// What times.js draws of the `replay --all` that the trace keeps: its sides, and the calls that take longest.
nlohmann::json times_json(const store::Trace& trace);

}  // namespace cutape::report
