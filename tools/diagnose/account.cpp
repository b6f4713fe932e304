#include "tools/diagnose/account.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/text/strings.hpp"
#include "tools/diagnose/inspected.hpp"

namespace cutape::diagnose {
namespace {

std::string frame_text(const store::Frame& frame) {
  const std::string module = std::filesystem::path(frame.module).filename().string();
  if (!frame.file.empty()) return fmt::format("{} at {}:{}", frame.function, frame.file, frame.line);
  return frame.function.empty() ? fmt::format("{}+{:#x}", module, frame.offset)
                                : fmt::format("{} in {}", frame.function, module);
}

}  // namespace

std::string brief_status(const store::Trace& trace, const store::Outcome& outcome) {
  if (!outcome.status)
    return trace.process(outcome.process).ending == "running" ? "in progress" : "never returned";
  if (outcome.is_warm_up)
    return (outcome.succeeded() ? "success" : after(*outcome.status, "_STATUS_")) + " (warm-up)";
  if (!outcome.succeeded()) return after(*outcome.status, "_STATUS_") + (outcome.routine ? " (routine)" : "");
  return !outcome.message.empty() && trace.process(outcome.process).is_logged() ? "success (inferred)"
                                                                                : "success";
}

bool matters(const store::Outcome& outcome) {
  return outcome.really_failed() || (outcome.category == "compute" && !outcome.nested && outcome.succeeded());
}

Account::Account(const store::Trace& trace, const store::Outcome& outcome) : event(trace.event_of(outcome)) {
  const std::vector<store::Event>& events = trace.notable_events(outcome.call);
  if (event) details = trace.details(*event);
  stack = details["stack"];
  layer = Layer(stack);
  if (outcome.count > 1) layer_occasion_ = ", the first time";
  int gravity = 0;
  for (const store::Event& other : events) {
    if (other.status != outcome.status || !other.has(journal::Flag::inspected)) continue;
    const Inspected inspected{other, nullptr, trace.details(other), {Inspection(trace.details(other)), {}}};
    if (inspected.gravity() <= gravity) continue;
    gravity = inspected.gravity();
    layer = Layer(inspected.details["stack"]);
    layer_occasion_ = ", when its result had NaN or Inf";
  }
  for (auto other = events.begin(); other != events.end() && stack.is_null(); ++other) {
    stack = trace.details(*other)["stack"];
    stack_is_own = false;
  }
}

std::string Account::layer_text() const {
  // That a call's first occurrence was its first iteration goes without saying.
  const bool is_plain = layer.root.empty() && layer.phase.empty() && layer.iteration <= 1 && !layer.in_graph;
  return is_plain ? "" : layer.text() + layer_occasion_;
}

std::vector<std::string> Account::stack_lines(const store::Trace& trace) const {
  std::vector<std::string> lines;
  if (stack.is_null()) return lines;
  for (const Value& frame : stack["python"].items())
    lines.push_back(fmt::format("py  {}:{} in {}", frame["file"].bytes, frame["line"].as_integer(),
                                frame["function"].bytes));
  int depth = 0;
  for (const store::Frame& frame : trace.native_frames(stack))
    lines.push_back(fmt::format("#{:<2} {}", depth++, frame_text(frame)));
  return lines;
}

std::string gpu_text(const std::string& name, int compute_capability, int multiprocessors) {
  return name.empty() ? "none" : fmt::format("{} (sm_{}, {} SMs)", name, compute_capability, multiprocessors);
}

std::string cuda_version_text(std::int64_t version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string origin_of(const store::Trace& trace, const store::Outcome& outcome) {
  return trace.process(outcome.process).is_replay()
             ? "a replay by cutape, at a shape that `minimize` may have made"
             : "the job";
}

}  // namespace cutape::diagnose
