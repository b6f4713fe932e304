#include "tools/divergence/tuning.hpp"

#include <algorithm>
#include <set>

namespace cutape::divergence {

void WithoutTuning::read_row() {
  constexpr std::size_t longest_row = 4096;
  row_.assign(1, ahead_);
  given_ = 0;
  const std::uint64_t work = log_.site(ahead_).work;
  while ((is_ahead_ = log_.next(ahead_)) && ahead_.inputs == row_[0].inputs &&
         log_.site(ahead_).work == work && row_.size() < longest_row)
    row_.push_back(ahead_);
  if (row_.size() == 1) return;
  const auto is_last_call = [this](const Print& each) {
    return log_.site(each).call == log_.site(row_.back()).call;
  };
  const auto last_streak = std::ranges::find_if_not(row_.rbegin(), row_.rend(), is_last_call).base();
  if (last_streak == row_.begin()) return;
  // The job's own calls may have the same inputs too, but they differ in more than the candidate, or each
  // runs once.
  std::set<Digest> calls;
  if (std::ranges::all_of(row_, [&](const Print& each) { return calls.insert(log_.site(each).call).second; }))
    return;
  const Site& last = log_.site(row_.back());
  if (!last.tree || log_.site(*(last_streak - 1)).problem != last.problem) return;
  const auto is_other = [&](const Print& each) {
    return log_.site(each).call != log_.site(*(last_streak - 1)).call;
  };
  const auto trial_start = std::find_if(std::reverse_iterator(last_streak), row_.rend(), is_other).base();
  // If the last candidate won, its run for the result follows its trial at once.
  given_ =
      std::any_of(row_.begin(), last_streak, is_last_call)
          ? last_streak - row_.begin()
          : std::min<std::size_t>(row_.size(), (last_streak - row_.begin()) + (last_streak - trial_start));
  left_out_ += static_cast<std::int64_t>(given_);
}

bool WithoutTuning::next(Print& print) {
  while (given_ == row_.size()) {
    if (!is_ahead_ && !log_.next(ahead_)) return false;
    read_row();
  }
  print = row_[given_++];
  return true;
}

void WithoutTuning::rewind() {
  log_.rewind();
  row_.clear();
  given_ = left_out_ = 0;
  is_ahead_ = false;
}

}  // namespace cutape::divergence
