// Replays calls on several releases in turns, and sets each release against the first.
#pragma once

#include "replay/search/timing.hpp"
#include "tools/rerun/replaying.hpp"

namespace cutape::rerun {

enum class Change : std::uint8_t { none, slower, faster };
std::string_view name_of(Change change);

// One call on one release.
struct Cell {
  Comparison result;  // of the first turn, or the first that failed, with the median time of all
  replay::Times times = {};
  Change change = Change::none;
  std::optional<bool> bits_changed = std::nullopt;  // unknown if the call does not repeat its own bits
};

struct Column {
  // The calls that went to a library which `libraries` does not hold.
  [[nodiscard]] std::int64_t calls_elsewhere() const;

  std::string libraries;
  std::vector<Cell> cells = {};  // one for each call
  std::string release = {};
  // "9.29.0: all 106 calls pass, 2 are over 10% slower, the total is 3% faster"
  std::string conclusion = {};
};

// The results of a replay on one release.
Column column_of(const std::vector<Comparison>& results);

std::vector<Column> compare_releases(const store::Trace& trace, const std::vector<Target>& targets,
                                     const Options& options, const std::vector<std::string>& libraries,
                                     const Checking& checking);

}  // namespace cutape::rerun
