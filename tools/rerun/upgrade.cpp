#include "tools/rerun/upgrade.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "replay/search/sweep_plan.hpp"
#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"

namespace cutape::rerun {
namespace {

using replay::Verdict;

constexpr double notable_ratio = 1.10;
// A smaller difference in the total is within what two processes on one release show.
constexpr double notable_total_ratio = 1.02;

// The turns of one call on each release.
class Turns {
 public:
  Turns(std::deque<Replayer>& replayers, const Target& target, replay::Request request)
      : bits_(replayers.size()) {
    for (Replayer& replayer : replayers) {
      cells_.push_back({replayer.run(target, request)});
      note(cells_.size() - 1, cells_.back().result.trial);
    }
    request.check_seconds = 0;
    for (int turn = 1; turn < replay::deciding_turns && is_open(turn); ++turn) {
      for (std::size_t step = 0; step < cells_.size(); ++step) {
        const std::size_t at = (step + turn) % cells_.size();
        if (cells_[at].times.us.empty()) continue;
        Comparison again = replayers[at].run(target, request);
        note(at, again.trial);
        if (is_fault(again.trial.verdict) && !is_fault(cells_[at].result.trial.verdict))
          cells_[at].result = std::move(again);
      }
    }
  }

  std::vector<Cell> judged() && {
    for (std::size_t at = 0; at < cells_.size(); ++at) {
      Cell& cell = cells_[at];
      if (!cell.times.us.empty()) cell.result.trial.gpu_us = cell.times.median();
      if (is_slower(cell.times, cells_[0].times, notable_ratio)) cell.change = Change::slower;
      if (is_slower(cells_[0].times, cell.times, notable_ratio)) cell.change = Change::faster;
      if (bits_[at].size() == 1 && bits_[0].size() == 1) cell.bits_changed = bits_[at] != bits_[0];
    }
    return std::move(cells_);
  }

 private:
  void note(std::size_t at, const replay::Trial& trial) {
    if (trial.gpu_us >= 0) cells_[at].times.us.push_back(trial.gpu_us);
    bits_[at].insert(trial.result_hashes.begin(), trial.result_hashes.end());
  }

  // Other bits count as a change only once each release has repeated its own.
  [[nodiscard]] bool is_open(int turn) const {
    constexpr int repeats = 3;
    const auto has_other_bits = [&](const std::set<std::int64_t>& own) {
      return own.size() == 1 && bits_[0].size() == 1 && own != bits_[0];
    };
    const auto may_differ = [&](const Cell& cell) {
      return needs_more_turns(cell.times, cells_[0].times, notable_total_ratio);
    };
    return (turn < repeats && std::ranges::any_of(bits_, has_other_bits)) ||
           std::ranges::any_of(cells_, may_differ);
  }

  std::vector<Cell> cells_;
  std::vector<std::set<std::int64_t>> bits_;
};

// Only a difference that every turn showed goes into the total.
std::string total_text(const Column& column, const Column& first) {
  double before = 0;
  double gain = 0;
  for (std::size_t row = 0; row < column.cells.size(); ++row) {
    const Cell& own = column.cells[row];
    const Cell& usual = first.cells[row];
    if (own.times.us.empty() || usual.times.us.empty() || own.result.recorded.nested) continue;
    before += usual.result.total_us();
    if (is_slower(own.times, usual.times, 1) || is_slower(usual.times, own.times, 1))
      gain += usual.result.total_us() - own.result.total_us();
  }
  if (before <= 0) return "no time could be compared";
  if (std::fabs(gain) < (notable_total_ratio - 1) * before)
    return "no change in the total stands out from the noise";
  return fmt::format("the total is {:.0f}% {}", 100 * std::fabs(gain) / before,
                     gain > 0 ? "faster" : "slower");
}

std::string passing_text(std::int64_t passing, std::int64_t calls) {
  if (calls == 1) return passing == 1 ? "the call passes" : "the call does not pass";
  return passing == calls ? fmt::format("all {} pass", counted(calls, "call"))
                          : fmt::format("{} of {} pass", passing, counted(calls, "call"));
}

std::string conclusion_of(const Column& column, const Column& first) {
  const std::vector<Cell>& cells = column.cells;
  if (!column.libraries.empty() && column.calls_elsewhere() == std::ssize(cells))
    return column.release + ": none of these calls goes to it";
  const auto passing =
      std::ranges::count(cells, Verdict::passed, [](const Cell& cell) { return cell.result.trial.verdict; });
  std::vector<std::string> parts = {passing_text(passing, std::ssize(cells))};
  for (const Change change : {Change::slower, Change::faster}) {
    if (const auto count = std::ranges::count(cells, change, &Cell::change))
      parts.push_back(fmt::format("{} {} over 10% {}", count, count == 1 ? "is" : "are", name_of(change)));
  }
  if (const auto count = std::ranges::count(cells, true, &Cell::bits_changed))
    parts.push_back(fmt::format("{} {} other bits", count, count == 1 ? "gives" : "give"));
  if (&column != &first) parts.push_back(total_text(column, first));
  return fmt::format("{}: {}", column.release, fmt::join(parts, ", "));
}

// The versions that --libs supplied, or all if there was none. They may be of two libraries.
std::string release_of(const Column& column) {
  std::set<std::string> versions;
  for (const Cell& cell : column.cells) {
    if (cell.result.is_from_folder || column.libraries.empty())
      versions.insert(cell.result.trial.machine.library_version);
  }
  versions.erase("");
  return versions.empty() ? column.libraries : fmt::format("{}", fmt::join(versions, " and "));
}

}  // namespace

std::string_view name_of(Change change) {
  constexpr std::array<std::string_view, 3> names = {"none", "slower", "faster"};
  return names.at(static_cast<std::size_t>(change));
}

std::int64_t Column::calls_elsewhere() const {
  return std::ranges::count_if(
      cells, [](const Cell& cell) { return !cell.result.library.empty() && !cell.result.is_from_folder; });
}

Column column_of(const std::vector<Comparison>& results) {
  Column column;
  for (const Comparison& result : results) column.cells.push_back({result});
  column.release = release_of(column);
  column.conclusion = conclusion_of(column, column);
  return column;
}

std::vector<Column> compare_releases(const store::Trace& trace, const std::vector<Target>& targets,
                                     const Options& options, const std::vector<std::string>& libraries,
                                     const Checking& checking) {
  std::vector<Column> columns;
  std::deque<Replayer> replayers;
  for (const std::string& each : libraries) {
    Options own = options;
    own.libraries = each;
    replayers.emplace_back(trace, own);
    columns.push_back({each});
  }
  for (const Target& target : targets) {
    options.progress(fmt::format("replaying {} of {}", columns[0].cells.size() + 1, targets.size()));
    replay::Request request = request_for(trace, target, options);
    request.check_seconds = checking.seconds_for(targets.size());
    std::vector<Cell> cells = Turns(replayers, target, request).judged();
    for (std::size_t at = 0; at < cells.size(); ++at) {
      const std::string borrowed = replay::borrowed_text(cells[at].result.trial, libraries[at]);
      if (cells[at].result.is_from_folder && !borrowed.empty())
        throw CannotRun("cannot compare releases: " + borrowed);
      columns[at].cells.push_back(std::move(cells[at]));
    }
  }
  options.progress("");
  std::vector<Comparison*> results;
  for (Column& column : columns) {
    for (Cell& cell : column.cells) results.push_back(&cell.result);
    column.release = release_of(column);
    column.conclusion = conclusion_of(column, columns.front());
  }
  annotate(trace, results);
  return columns;
}

}  // namespace cutape::rerun
