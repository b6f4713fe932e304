// Where the logs have thinned out, their checkpoints still say between which iterations two runs first
// differ.
#pragma once

#include "tools/divergence/alignment.hpp"

namespace cutape::divergence {

struct Bracket {
  std::uint32_t site = 0;  // of the good run: the first whose checkpoints differ
  std::uint64_t first_iteration = 0;
  std::uint64_t last_iteration = 0;
  // The first difference of all lies between the fingerprints with these numbers.
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  std::uint64_t next_window = 0;  // where the whole fingerprints of the next runs should start
};

struct Checked {
  std::optional<Bracket> first;
  std::uint64_t reach = 0;  // shared checkpoints cover all of the good run's fingerprints up to this number
  // Distinct calls whose checkpoints say nothing: the other run lacks them, or counts their runs differently.
  std::int64_t uncompared = 0;
};

// Both logs must have been read to their ends.
Checked compare_checkpoints(const Log& good, const Log& bad, const Alignment& alignment);

}  // namespace cutape::divergence
