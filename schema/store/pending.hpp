// The journals that wait in a trace's folder, and whether their processes have ended.
#pragma once

#include <filesystem>
#include <vector>

#include "schema/store/database.hpp"

namespace cutape::store {

// Folds each of them, and returns the files that may be removed once the result is in place.
std::vector<std::filesystem::path> fold_pending(const Database& database,
                                                const std::filesystem::path& folder);

}  // namespace cutape::store
