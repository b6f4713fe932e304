// The times of a `replay --all`, which a trace keeps for `report` and `diff`.
#pragma once

#include "tools/rerun/upgrade.hpp"

namespace cutape::trials {

// Leaves the trace alone if no call has a time, or if it is a bundle. One that cannot be written costs a
// note.
void keep_times(const std::filesystem::path& trace, const std::vector<rerun::Column>& columns,
                const rerun::Listener& note);

}  // namespace cutape::trials
