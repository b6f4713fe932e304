#include "tools/trials/stored_times.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "schema/model/error.hpp"
#include "schema/store/bundle_file.hpp"

namespace cutape::trials {
namespace {

store::Timing timing_of(std::int64_t side, const rerun::Column& column, const rerun::Cell& cell) {
  const replay::Trial& trial = cell.result.trial;
  return {side,
          cell.result.recorded.call,
          column.release,
          trial.machine.gpu,
          name_of(trial.verdict),
          trial.gpu_us >= 0 ? std::optional<std::int64_t>(std::llround(trial.gpu_us * 1e3)) : std::nullopt,
          std::string(name_of(cell.change)),
          trial.fidelity() == replay::Fidelity::exact,
          cell.result.is_at_home,
          column.conclusion};
}

}  // namespace

void keep_times(const std::filesystem::path& trace, const std::vector<rerun::Column>& columns,
                const rerun::Listener& note) {
  std::vector<store::Timing> timings;
  for (std::int64_t side = 0; side < std::ssize(columns); ++side) {
    for (const rerun::Cell& cell : columns[side].cells)
      timings.push_back(timing_of(side, columns[side], cell));
  }
  const bool has_time =
      std::ranges::any_of(timings, [](const store::Timing& each) { return each.gpu_ns.has_value(); });
  if (!has_time || store::is_bundle(trace)) return;
  try {
    // Replacing the file would get around its permissions.
    if ((std::filesystem::status(trace).permissions() & std::filesystem::perms::owner_write) ==
        std::filesystem::perms::none)
      throw BadInput(trace.string() + " is read-only");
    store::leave_timings(trace, timings);
    store::update_trace(trace);
  } catch (const BadInput& error) {
    note(fmt::format("{}; the times are not kept in it", error.what()));
  }
}

}  // namespace cutape::trials
