#pragma once

#include <cstdint>
#include <functional>

namespace cutape::replay {

// Runs `work` for 0 to count - 1 on the cores that this process may use. Rethrows the first exception.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

}  // namespace cutape::replay
