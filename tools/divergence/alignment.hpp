// Pairs the fingerprints of two runs, and finds the first pair that differs.
//
// The nth run of some work in one log is paired with the nth in the other, so threads and streams may
// interleave as they like. Autotuning is left out first. A run that only one log has is passed over if that
// log has runs of the work to spare, and a later one has the other's inputs. Only a window of each log is
// held in memory.
#pragma once

#include "tools/divergence/log.hpp"

namespace cutape::divergence {

// Each array has the good run first and the bad one second.
template <class T>
using Both = std::array<T, 2>;

// What became of the pairs of one site of the good run, in its iterations.
struct Course {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  std::uint32_t first_different = 0;
  std::uint32_t last_different = 0;
  bool was_compared = false;
  bool differs = false;
  bool is_shifted = false;  // the runs had made the call different numbers of times at some pair
};

struct Alignment {
  // A pair that differs, or else the first calls that only one run made.
  struct Difference {
    Both<std::optional<Print>> prints;
    bool is_pair = true;
    std::optional<Print> last_agreed;  // of the good run
  };

  std::optional<Difference> first;
  Both<std::optional<Print>> last_lone;  // between the first agreement and `first`, of one side at most
  std::int64_t pairs = 0;
  std::int64_t different_pairs = 0;
  Both<std::int64_t> tuning = {};    // calls that were left out as autotuning
  Both<std::int64_t> unpaired = {};  // others that only one run has
  Both<std::optional<Print>> first_unpaired;
  std::vector<Course> courses;  // by site
};

Alignment align(Log& good, Log& bad);

}  // namespace cutape::divergence
