#include "tools/divergence/bracket.hpp"

#include <algorithm>

namespace cutape::divergence {
namespace {

using board::Checkpoint;

// The checkpoints of one call in one place.
struct Series {
  [[nodiscard]] const Checkpoint& last() const { return by_runs.rbegin()->second; }

  std::uint32_t site = 0;
  std::map<std::uint64_t, Checkpoint> by_runs;
};

// Several lines, or several candidates, may do the same work in one layer. They are in the order of first
// use.
using AllSeries = std::map<std::pair<std::uint64_t, bool>, std::vector<Series>>;

AllSeries series_of(const Log& log) {
  std::map<std::pair<Digest, Digest>, std::uint32_t> first_sites;
  std::vector<std::uint32_t> firsts;
  for (const Site& site : log.sites)
    firsts.push_back(
        first_sites.try_emplace({site.call, site.stack.node->digest()}, firsts.size()).first->second);
  std::map<std::uint32_t, std::map<std::uint64_t, Checkpoint>> by_site;
  for (const auto& [site, checkpoint] : log.checkpoints) by_site[firsts[site]][checkpoint.runs] = checkpoint;
  AllSeries all;
  for (auto& [site, by_runs] : by_site)
    all[{log.sites[site].work, log.sites[site].in_graph}].push_back({site, std::move(by_runs)});
  return all;
}

// The number of the last fingerprint that a call's checkpoints vouch for, if they agree at `earlier` and not
// at `later`.
std::uint64_t last_equal(const Both<Checkpoint>& earlier, const Both<Checkpoint>& later) {
  if (later[0].runs > earlier[0].runs + 1) return std::min(earlier[0].number, earlier[1].number);
  return std::max<std::uint64_t>(std::min(later[0].number, later[1].number), 1) - 1;
}

class Comparison {
 public:
  Comparison(const Log& good, const Log& bad, const Alignment& alignment)
      : logs_{&good, &bad}, has_pairs_(alignment.pairs > 0) {
    for (std::uint32_t site = 0; site < alignment.courses.size(); ++site) {
      const Course& course = alignment.courses[site];
      if (course.was_compared) is_shifted_[good.sites[site].work] |= course.is_shifted;
    }
  }

  void add(const std::vector<Series>& good, const std::vector<Series>& bad) {
    const auto is_outside = [&](std::size_t side, const Series& series) {
      return !is_whole(side, {}, series.last());
    };
    if (good.size() == bad.size()) {
      for (std::size_t index = 0; index < good.size(); ++index) add(good[index], bad[index]);
      return;
    }
    result_.uncompared += std::max(std::ranges::count_if(good, std::bind_front(is_outside, 0)),
                                   std::ranges::count_if(bad, std::bind_front(is_outside, 1)));
  }

  Checked finish() {
    result_.reach = std::min(result_.reach, first_uncovered_);
    if (!result_.first) return result_;
    Bracket& first = *result_.first;
    const std::uint64_t begin = std::max(logs_[0]->first_whole(), logs_[1]->first_whole());
    const std::uint64_t end =
        has_pairs_ ? std::min(logs_[0]->end_of_whole(), logs_[1]->end_of_whole()) : begin;
    // What both logs hold whole has been compared already. The next window must open on a call that agrees.
    if (begin <= from_ && from_ < end) from_ = std::min(end - 1, first.to);
    // A call that comes in bursts may put the bound further back than a window reaches.
    first.next_window =
        first.to - std::min(from_, first.to) < end - begin ? from_ : std::max(from_, first.from);
    if (begin < end && end <= first.to) first.next_window = std::max(first.next_window, end - 1);
    first.from = from_;
    return result_;
  }

 private:
  [[nodiscard]] bool is_whole(std::size_t side, const Checkpoint& from, const Checkpoint& to) const {
    return from.number >= logs_.at(side)->first_whole() && to.number < logs_.at(side)->end_of_whole();
  }

  // Checkpoints are paired by their counts, which a warm-up in one run shifts.
  [[nodiscard]] bool may_be_shifted(const Series& good, const Series& bad, bool has_agreed) const {
    const auto known = is_shifted_.find(logs_[0]->sites[good.site].work);
    if (known != is_shifted_.end()) return known->second;
    if (logs_[0]->reaches_the_end() && logs_[1]->reaches_the_end())
      return good.last().runs != bad.last().runs;
    return !has_pairs_ && !has_agreed;
  }

  // Whether there may be runs after `shared` that no checkpoint of their own dates.
  [[nodiscard]] bool hides_runs_after(const Series& series, const Checkpoint& shared) const {
    const auto next = series.by_runs.upper_bound(shared.runs);
    if (next != series.by_runs.end()) return next->first > shared.runs + 1;
    constexpr std::uint64_t each_has_one = 8;  // even where checkpoints have become rare
    return !logs_[0]->reaches_the_end() && !logs_[1]->reaches_the_end() && shared.runs >= each_has_one;
  }

  void add(const Series& good, const Series& bad) {
    Both<Checkpoint> earlier{};
    for (const auto& [runs, own] : good.by_runs) {
      const auto found = bad.by_runs.find(runs);
      if (found == bad.by_runs.end()) continue;
      const Checkpoint& other = found->second;
      const bool was_aligned = is_whole(0, earlier[0], own) && is_whole(1, earlier[1], other);
      if (!was_aligned && own.sum - earlier[0].sum != other.sum - earlier[1].sum) {
        if (may_be_shifted(good, bad, earlier[0].runs > 0))
          ++result_.uncompared;
        else
          note({good.site, earlier[0].iteration + 1, own.iteration, last_equal(earlier, {own, other}),
                own.number});
        return;
      }
      result_.reach = std::max(result_.reach, own.number);
      earlier = {own, other};
    }
    if (hides_runs_after(good, earlier[0]) || hides_runs_after(bad, earlier[1]))
      first_uncovered_ = std::min(first_uncovered_, earlier[0].number);
  }

  void note(const Bracket& bracket) {
    from_ = std::min(from_, bracket.from);
    if (!result_.first || bracket.to < result_.first->to) result_.first = bracket;
  }

  Both<const Log*> logs_;
  bool has_pairs_;
  std::map<std::uint64_t, bool> is_shifted_;  // by work, for those that were paired
  std::uint64_t from_ = UINT64_MAX;
  std::uint64_t first_uncovered_ = UINT64_MAX;
  Checked result_;
};

}  // namespace

Checked compare_checkpoints(const Log& good, const Log& bad, const Alignment& alignment) {
  AllSeries own = series_of(good);
  AllSeries others = series_of(bad);
  for (const auto& [name, series] : others) own.try_emplace(name);
  Comparison comparison(good, bad, alignment);
  for (const auto& [name, series] : own) comparison.add(series, others[name]);
  return comparison.finish();
}

}  // namespace cutape::divergence
