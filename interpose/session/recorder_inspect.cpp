// The part of Recorder that runs --capture and --watch around a compute call.

#include <x86intrin.h>

#include "interpose/session/evidence.hpp"
#include "interpose/session/quiet.hpp"
#include "interpose/session/recorder.hpp"

namespace cutape::session {

void Recorder::note_inspection() {
  std::vector<Field> details = extra().inspection->details();
  if (details.empty()) return;
  details.push_back({"stack", stack_evidence(memory_, pending().caller)});
  const NodeRef node = make_node("details", std::move(details));
  const auto locked = session_.lock();
  frame().event.flags |= journal::Flag::inspected;
  session_.write([&] { return add_occurrence(node, 0); });
}

void Recorder::inspect_before() {
  const NoCancellation no_cancellation;
  const inspect::Inspector::Plan plan = inspector_->plan(*pending().call.function, frame().event);
  if (!plan.watch && !plan.capture) return;
  capture::Findings findings;
  const capture::CallTree tree = read_tree(findings);
  inspect::Addresses addresses;
  for (std::size_t index = 0; index < std::min(findings.address_count, tree.address_paths.size()); ++index)
    addresses[tree.address_paths[index]] = findings.addresses.at(index);
  extra().inspection = inspect::Inspection::begin(*inspector_, plan, tree.call, frame().event, addresses);
  if (extra().inspection) note_inspection();
  frame().event.start = __rdtsc();
}

void Recorder::inspect_after(bool succeeded) {
  const NoCancellation no_cancellation;
  if (succeeded) {
    extra().inspection->finish();
    note_inspection();
  }
  extra().inspection.reset();
}

}  // namespace cutape::session
