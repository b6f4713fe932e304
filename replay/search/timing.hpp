// Tells a change in a call's time from noise.
#pragma once

#include <vector>

namespace cutape::replay {

// The times of one call on one release, one for each turn.
struct Times {
  // The lower of two middle ones, since a disturbance only ever adds time.
  [[nodiscard]] double median() const;
  [[nodiscard]] double least() const;
  [[nodiscard]] double most() const;

  std::vector<double> us;
};

// With this many turns each, two series of equal times lie apart by chance once in 126 tries.
inline constexpr int deciding_turns = 5;

// Whether `one` takes over `ratio` times as long as `other`, and longer in every turn than `other` in any.
bool is_slower(const Times& one, const Times& other, double ratio);
// Whether further turns could show that either is slower by the ratio.
bool needs_more_turns(const Times& one, const Times& other, double ratio);

}  // namespace cutape::replay
