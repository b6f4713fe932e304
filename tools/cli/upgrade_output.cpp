#include "tools/cli/upgrade_output.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "schema/text/quantities.hpp"
#include "tools/cli/trial_output.hpp"
#include "tools/trials/trial_json.hpp"

namespace cutape::cli {
namespace {

Row cells_of(const rerun::Cell& cell) {
  const replay::Trial& trial = cell.result.trial;
  const std::string change =
      cell.change == rerun::Change::none ? "" : fmt::format(", {}", name_of(cell.change));
  return {verdict_phrase(trial.verdict, change + (cell.bits_changed == true ? ", other bits" : "")),
          trial.gpu_us >= 0 ? duration_text(trial.gpu_us * 1e3) : "",
          trial.planning_us >= 0 ? duration_text(trial.planning_us * 1e3) : "",
          trial.workspace_bytes > 0 ? size_text(trial.workspace_bytes) : ""};
}

// What the verdicts in a column rest on.
void print_bounds(const rerun::Column& column) {
  const auto print_if = [&](std::int64_t calls, std::string_view what) {
    if (calls > 0) print(fmt::format("on {}, {} in {}", column.release, what, counted(calls, "call")));
  };
  const auto is_substituted = [](const rerun::Cell& cell) {
    return !cell.result.trial.substitutions.empty();
  };
  const auto is_synthetic = [](const rerun::Cell& cell) { return !cell.result.is_on_recorded_data(); };
  const auto needs_check = [](const rerun::Cell& cell) {
    return cell.bits_changed == true && cell.result.trial.judgement.checks.empty();
  };
  print_if(std::ranges::count_if(column.cells, is_substituted),
           "the library's first choice ran in place of the job's");
  print_if(column.calls_elsewhere(), "this machine's own copy of another library did the work");
  print_if(std::ranges::count_if(column.cells, is_synthetic), "the data was synthetic");
  print_if(std::ranges::count_if(column.cells, needs_check),
           "it takes --check to say whether the other bits are right");
}

}  // namespace

void print_columns(const std::vector<rerun::Column>& columns) {
  const std::vector<rerun::Cell>& first = columns.front().cells;
  std::vector<std::string> headings = {"CALL", ">COUNT"};
  for (const rerun::Column& column : columns)
    headings.insert(headings.end(), {column.release, ">TIME", ">PLANNING", ">WORKSPACE"});
  headings.emplace_back("SUMMARY");
  std::vector<std::size_t> order(first.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t row) { return first[row].result.total_us(); });
  std::vector<Row> rows;
  for (const std::size_t row : order) {
    const store::Outcome& call = first[row].result.recorded;
    rows.push_back({call_id(call.call), count_text(call.count)});
    for (const rerun::Column& column : columns)
      std::ranges::move(cells_of(column.cells[row]), std::back_inserter(rows.back()));
    rows.back().emplace_back(call.summary);
  }
  print_table(headings, rows);
  print();
  for (const rerun::Column& column : columns) {
    for (const rerun::Cell& cell : column.cells) {
      const replay::Trial& trial = cell.result.trial;
      if (trial.verdict != replay::Verdict::passed)
        print_field(call_id(cell.result.recorded.call),
                    fmt::format("{}: {} {}", column.release, trial.status, trial.error));
      if (!cell.result.explanation.empty())
        print_field(call_id(cell.result.recorded.call), column.release + ": " + cell.result.explanation);
    }
    print_bounds(column);
  }
  for (const rerun::Column& column : columns) print(column.conclusion);
}

Json columns_json(const std::vector<rerun::Column>& columns) {
  Json all = Json::array();
  Json releases = Json::array();
  for (const rerun::Column& column : columns) {
    for (const rerun::Cell& cell : column.cells) {
      all.push_back(trials::trial_json(cell.result));
      all.back().update({{"column", releases.size()},
                         {"change", name_of(cell.change)},
                         {"times_us", cell.times.us},
                         {"bits_changed", cell.bits_changed ? Json(*cell.bits_changed) : Json()}});
    }
    releases.push_back(
        {{"libs", column.libraries}, {"release", column.release}, {"conclusion", column.conclusion}});
  }
  return {{"trials", all}, {"releases", releases}};
}

}  // namespace cutape::cli
