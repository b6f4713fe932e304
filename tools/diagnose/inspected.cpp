#include "tools/diagnose/inspected.hpp"

#include <algorithm>

#include "schema/journal/environment.hpp"
#include "tools/diagnose/problems.hpp"

namespace cutape::diagnose {

std::vector<Inspected> inspected_calls(const store::Trace& trace) {
  std::vector<Inspected> inspections;
  const auto chunks = [&trace](std::int64_t id, std::size_t size) { return trace.chunks().read(id, size); };
  for (const store::Event& event : trace.inspected_events()) {
    const Value details = trace.details(event);
    inspections.push_back({event, trace.node(event.call), details, {Inspection(details), chunks}});
  }
  return inspections;
}

const Inspected* find_inspected(const std::vector<Inspected>& inspections, Digest call,
                                std::int64_t occurrence) {
  const auto worth = [](const Inspected& each) {
    return std::pair(each.gravity(), each.recording.inspection.after.has_value());
  };
  const Inspected* best = nullptr;
  for (const Inspected& each : inspections) {
    const Inspection& inspection = each.recording.inspection;
    if (each.event.call != call || !inspection.has_data() ||
        (occurrence != 0 && inspection.occurrence != occurrence))
      continue;
    if (best == nullptr || worth(each) > worth(*best)) best = &each;
  }
  return best;
}

std::vector<std::string> missed_captures(const store::Trace& trace,
                                         std::span<const journal::Selector> selectors) {
  const std::vector<Inspected> all = selectors.empty() ? std::vector<Inspected>{} : inspected_calls(trace);
  std::vector<std::string> lines;
  for (const journal::Selector& selector : selectors) {
    const auto is_wanted = [&](const Inspected& each) {
      return selector.matches(each.call->type(), call_id(each.event.call)) &&
             each.recording.inspection.has_data() &&
             each.recording.inspection.occurrence == std::max<std::int64_t>(selector.occurrence, 1);
    };
    if (std::ranges::none_of(all, is_wanted))
      lines.push_back("nothing was captured for " + selector.pattern +
                      (selector.occurrence > 0 ? "@" + std::to_string(selector.occurrence) : ""));
  }
  return lines;
}

std::optional<std::vector<std::string>> recorded_notes(const store::Trace& trace,
                                                       const store::Outcome& outcome) {
  Problems problems(trace);
  return Questions(problems, trace.outcomes()).numerical_notes(problems.of(outcome.call));
}

formula::Numerics recorded_numerics(const store::Trace& trace, const store::Outcome& outcome) {
  formula::Numerics numerics;
  if (auto notes = recorded_notes(trace, outcome)) numerics.notes = std::move(*notes);
  const store::Process& process = trace.process(outcome.process);
  numerics.forces_tf32 = process.variable("NVIDIA_TF32_OVERRIDE") == "1";
  numerics.emulates_fp64 = journal::emulates_fp64(process.environment);
  return numerics;
}

}  // namespace cutape::diagnose
