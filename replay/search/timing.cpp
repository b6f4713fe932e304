#include "replay/search/timing.hpp"

#include <algorithm>

namespace cutape::replay {
namespace {

bool lies_above(const Times& one, const Times& other, double ratio) {
  return !one.us.empty() && !other.us.empty() && one.least() > other.most() &&
         one.median() > ratio * other.median();
}

bool has_enough(const Times& one, const Times& other) {
  return std::min(std::ssize(one.us), std::ssize(other.us)) >= deciding_turns;
}

}  // namespace

double Times::median() const {
  std::vector<double> sorted = us;
  std::ranges::sort(sorted);
  return sorted[(sorted.size() - 1) / 2];
}

double Times::least() const {
  return std::ranges::min(us);
}

double Times::most() const {
  return std::ranges::max(us);
}

bool is_slower(const Times& one, const Times& other, double ratio) {
  return has_enough(one, other) && lies_above(one, other, ratio);
}

bool needs_more_turns(const Times& one, const Times& other, double ratio) {
  return !has_enough(one, other) && (lies_above(one, other, ratio) || lies_above(other, one, ratio));
}

}  // namespace cutape::replay
