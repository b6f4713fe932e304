#include "tools/divergence/alignment.hpp"

#include <algorithm>
#include <deque>
#include <future>
#include <map>
#include <set>
#include <unordered_map>

#include "tools/divergence/tuning.hpp"

namespace cutape::divergence {
namespace {

constexpr std::size_t window_size = 1 << 15;
constexpr std::size_t farthest_partner = 4096;

// One run's fingerprints, of which a window is in memory.
class Side {
 public:
  struct Item {
    Print print;
    std::uint32_t work;
    bool is_taken;
  };
  struct Work {
    std::int64_t left = 0;  // in the whole log
    std::deque<std::uint64_t> waiting;
    std::optional<std::uint16_t> lane;
    bool has_many_lanes = false;
  };

  explicit Side(Log& of) : log(of), reader_(of) {}

  // The first of two passes over the log.
  void count_runs() {
    for (Print print{}; reader_.next(print);) {
      runs_.resize(log.sites.size());
      ++runs_[print.site];
    }
    runs_.resize(log.sites.size());
    tuning = reader_.left_out();
    reader_.rewind();
  }

  void number_works(std::unordered_map<std::uint64_t, std::uint32_t>& numbers) {
    for (const Site& site : log.sites)
      work_of_site_.push_back(numbers.try_emplace(site.work, numbers.size()).first->second);
  }

  void list_works(std::size_t count) {
    works.resize(count);
    for (std::size_t index = 0; index < log.sites.size(); ++index) {
      Work& work = works[work_of_site_[index]];
      work.left += runs_[index];
      if (log.sites[index].in_graph) continue;
      work.has_many_lanes = work.has_many_lanes || (work.lane && work.lane != log.sites[index].lane);
      work.lane = log.sites[index].lane;
    }
  }

  // The oldest that has not been taken, or null at the end.
  Item* oldest() {
    while (start_ < end_ && at(start_).is_taken) ++start_;
    for (Print print{}; end_ - start_ < window_size && reader_.next(print); ++end_) {
      at(end_) = {print, work_of_site_[print.site], false};
      works[at(end_).work].waiting.push_back(end_);
    }
    return start_ < end_ ? &at(start_) : nullptr;
  }

  const Item& waiting(std::uint32_t work, std::size_t place) { return at(works[work].waiting[place]); }

  // The place of the first waiting run of the work that has these inputs, or `most` if none before that has.
  std::size_t find(std::uint32_t work, std::uint64_t inputs, std::size_t most) {
    for (std::size_t place = 0; place < std::min(most, works[work].waiting.size()); ++place) {
      if (waiting(work, place).print.inputs == inputs) return place;
    }
    return most;
  }

  // Shows `visit` the place of each lane's first waiting run of the work, until it returns true. A run may
  // overtake only those of other lanes.
  void visit_fronts(std::uint32_t work, const auto& visit) {
    ++visit_;
    for (std::size_t place = 0; place < std::min(farthest_partner, works[work].waiting.size()); ++place) {
      const Print& print = waiting(work, place).print;
      if (std::exchange(visits_[log.site(print).lane], visit_) != visit_ && visit(place, print.inputs))
        return;
    }
  }

  Print take(std::uint32_t work, std::size_t place = 0) {
    std::deque<std::uint64_t>& queue = works[work].waiting;
    Item& item = at(queue[place]);
    place == 0 ? queue.pop_front()
               : static_cast<void>(queue.erase(queue.begin() + static_cast<std::ptrdiff_t>(place)));
    --works[work].left;
    item.is_taken = true;
    return item.print;
  }

  Log& log;
  std::vector<Work> works;
  std::int64_t tuning = 0;

 private:
  Item& at(std::uint64_t index) { return window_[index % window_size]; }

  WithoutTuning reader_;
  std::vector<std::int64_t> runs_;  // by site
  std::vector<std::uint32_t> work_of_site_;
  std::vector<Item> window_ = std::vector<Item>(window_size);
  std::vector<std::uint64_t> visits_ =
      std::vector<std::uint64_t>(1 << 16);  // by lane, the latest that saw it
  std::uint64_t visit_ = 0;
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
};

// The inputs that one work had in its first iteration, for as long as it has had no others.
class Opening {
 public:
  [[nodiscard]] bool is_repeated_by(const Print& print) const { return inputs_.contains(print.inputs); }

  // Takes each paired run in turn, and returns whether this is the first with other inputs.
  bool ends_at(const Print& print) {
    if (has_ended_ || is_repeated_by(print)) return false;
    if (inputs_.empty()) iteration_ = print.iteration;
    has_ended_ = print.iteration != iteration_ || inputs_.size() == farthest_partner;
    has_ended_ ? inputs_.clear() : static_cast<void>(inputs_.insert(print.inputs));
    return has_ended_;
  }

 private:
  std::set<std::uint64_t> inputs_;
  std::uint32_t iteration_ = 0;
  bool has_ended_ = false;
};

class Aligner {
 public:
  Aligner(Log& good, Log& bad) : sides_{Side(good), Side(bad)} {
    // Each log has a connection to its trace of its own.
    std::future<void> other = std::async(std::launch::async, [this] { sides_[1].count_runs(); });
    sides_[0].count_runs();
    other.get();
    std::unordered_map<std::uint64_t, std::uint32_t> numbers;
    for (Side& side : sides_) side.number_works(numbers);
    for (Side& side : sides_) side.list_works(numbers.size());
    latest_inputs_.resize(numbers.size());
    openings_.resize(numbers.size());
    result_.courses.resize(good.sites.size());
    result_.tuning = {sides_[0].tuning, sides_[1].tuning};
    detours_.resize(numbers.size());
    is_cut_ = {!good.is_complete(), !bad.is_complete()};
  }

  Alignment run() && {
    auto& [good, bad] = sides_;
    for (;;) {
      const Side::Item* const own = good.oldest();
      const Side::Item* const other = bad.oldest();
      if (own == nullptr && other == nullptr) break;
      const bool is_others_turn = other != nullptr && good.works[other->work].left == 0;
      if (!is_others_turn && !bad.works[own->work].waiting.empty())
        pair_up(own->work);
      else if (!is_others_turn && surplus(0, own->work) > 0)
        pass_over(0, own->work);
      else  // it has no partner, or keeps the good run's partner out of the window
        pass_over(1, other->work);
    }
    if (strays_[0] && strays_[1] && !is_cut_[0] && !is_cut_[1]) note({strays_, false, last_agreed_});
    note_first_detour();
    return std::move(result_);
  }

 private:
  // A call that one run made between two pairs, and the other did not.
  struct Detour {
    Alignment::Difference difference;
    std::int64_t pairs_before;
    std::uint64_t inputs;
    bool may_be_warm_up;  // its work had not been paired yet
    // It repeats its work's first iteration. If other inputs follow, that was a warm-up.
    bool repeats_first_inputs;
    bool is_repeated = false;
  };

  [[nodiscard]] std::int64_t surplus(std::size_t side, std::uint32_t work) const {
    return sides_.at(side).works[work].left - sides_.at(1 - side).works[work].left;
  }

  void note(const Alignment::Difference& difference) {
    if (!result_.first) result_.first = difference;
  }

  void pass_over(std::size_t side, std::uint32_t work) {
    const Print print = sides_.at(side).take(work);
    if (result_.unpaired.at(side)++ == 0) result_.first_unpaired.at(side) = print;
    if (!strays_.at(side)) strays_.at(side) = print;
    if (last_agreed_ && !result_.first) (result_.last_lone = {}).at(side) = print;
    const bool is_past_others_end = is_cut_.at(1 - side) && sides_.at(1 - side).works[work].left == 0;
    std::optional<Detour>& detour = detours_[work];
    if (detour && detour->pairs_before == result_.pairs && detour->inputs == print.inputs)
      detour->is_repeated = true;
    if (detour || !last_agreed_ || is_past_others_end) return;
    detour = {{{}, false, last_agreed_},
              result_.pairs,
              print.inputs,
              !latest_inputs_[work],
              openings_[work].is_repeated_by(print)};
    detour->difference.prints.at(side) = print;
  }

  // A detour that changed no value is the difference only if there is no other. One call that is repeated on
  // the same inputs, and that the other run never makes, was being timed.
  void note_first_detour() {
    const Detour* first = nullptr;
    for (const std::optional<Detour>& each : detours_) {
      if (!each || each->pairs_before == result_.pairs || (each->may_be_warm_up && each->is_repeated))
        continue;
      if (first == nullptr || each->pairs_before < first->pairs_before) first = &*each;
    }
    if (first != nullptr) note(first->difference);
  }

  // Whether the side's next run of the work is one that the other lacks. Where the inputs only repeat, a
  // later match proves nothing: the run may be one whose input was spoilt.
  bool is_extra(std::size_t side, std::uint32_t work) {
    const std::uint64_t wanted = sides_.at(1 - side).waiting(work, 0).print.inputs;
    // A log that is cut off does not show how many runs it has to spare.
    const std::int64_t spare =
        (is_cut_[0] || is_cut_[1]) && !latest_inputs_[work] ? farthest_partner : surplus(side, work);
    const std::size_t most = std::clamp<std::int64_t>(spare + 1, 0, farthest_partner);
    return latest_inputs_[work] != wanted && sides_.at(side).find(work, wanted, most) < most;
  }

  // The places of two runs with equal inputs, each of which is next on its lane.
  std::optional<Both<std::size_t>> match_across_lanes(std::uint32_t work) {
    Side& good = sides_[0];
    Side& bad = sides_[1];
    if (!good.works[work].has_many_lanes && !bad.works[work].has_many_lanes) return std::nullopt;
    const std::uint64_t oldest = good.waiting(work, 0).print.inputs;
    std::map<std::uint64_t, std::size_t> fronts;
    bad.visit_fronts(work, [&](std::size_t place, std::uint64_t inputs) {
      fronts.emplace(inputs, place);
      return inputs == oldest;
    });
    std::optional<Both<std::size_t>> found;
    good.visit_fronts(work, [&](std::size_t place, std::uint64_t inputs) {
      if (fronts.contains(inputs)) found = {place, fronts.at(inputs)};
      return found.has_value();
    });
    return found;
  }

  void pair_up(std::uint32_t work) {
    auto& [good, bad] = sides_;
    Both<std::size_t> places{};
    if (good.waiting(work, 0).print.inputs != bad.waiting(work, 0).print.inputs && !result_.first) {
      const std::optional<Both<std::size_t>> match = match_across_lanes(work);
      for (std::size_t side = 0; side < sides_.size() && !match; ++side) {
        if (is_extra(side, work)) return pass_over(side, work);
      }
      places = match.value_or(places);
    }
    const Print own = good.take(work, places[0]);
    const bool is_new = openings_[work].ends_at(own);
    std::optional<Detour>& detour = detours_[work];
    if (detour && (detour->may_be_warm_up || (detour->repeats_first_inputs && is_new))) detour.reset();
    compare(own, bad.take(work, places[1]));
    latest_inputs_[work] = own.inputs;
  }

  void compare(const Print& good, const Print& bad) {
    ++result_.pairs;
    Course& course = result_.courses[good.site];
    if (!std::exchange(course.was_compared, true)) course.first = good.iteration;
    course.last = good.iteration;
    course.is_shifted = course.is_shifted || good.occurrence != bad.occurrence;
    // Before the first agreement, calls of each run's own are its warm-up.
    const bool have_both_strayed = strays_[0] && strays_[1];
    const bool has_either_strayed = strays_[0] || strays_[1];
    if (last_agreed_ ? have_both_strayed || (has_either_strayed && good.inputs != bad.inputs)
                     : have_both_strayed && good.inputs != bad.inputs && !is_cut_[0] && !is_cut_[1])
      note({strays_, false, last_agreed_});
    strays_ = {};
    if (good.inputs == bad.inputs && good.outputs == bad.outputs) {
      last_agreed_ = good;
      return;
    }
    note({{good, bad}, true, last_agreed_});
    ++result_.different_pairs;
    if (!std::exchange(course.differs, true)) course.first_different = good.iteration;
    course.last_different = good.iteration;
  }

  Both<Side> sides_;
  Both<bool> is_cut_{};
  std::vector<std::optional<Detour>> detours_;               // by work, the first
  std::vector<std::optional<std::uint64_t>> latest_inputs_;  // by work
  std::vector<Opening> openings_;                            // by work
  Both<std::optional<Print>> strays_;                        // the first unpaired call since the latest pair
  std::optional<Print> last_agreed_;
  Alignment result_;
};

}  // namespace

Alignment align(Log& good, Log& bad) {
  return Aligner(good, bad).run();
}

}  // namespace cutape::divergence
