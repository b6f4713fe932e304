// Compares the tensors that two runs captured of the same work, element by element.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "replay/reference/survey.hpp"
#include "schema/model/value_text.hpp"
#include "schema/text/quantities.hpp"
#include "tools/diagnose/inspected.hpp"
#include "tools/divergence/divergence.hpp"
#include "tools/divergence/work.hpp"

namespace cutape::divergence {
namespace {

using diagnose::Inspected;
using problem::Operand;

struct Captured {
  explicit Captured(Inspected occurrence) : inspected(std::move(occurrence)) {
    const Inspection& inspection = inspected.recording.inspection;
    const std::vector<Operand> all = inspection.tensors(*inspected.call);
    // What a call leaves alone of a partial tensor may be anything.
    for (const Operand& tensor : all) {
      if (tensor.read && !tensor.internal && !tensor.partial && inspection.find_before(tensor) != nullptr)
        tensors.push_back(tensor);
    }
    input_count = tensors.size();
    for (const Operand& tensor : all) {
      if (!tensor.partial && inspection.find_after(tensor) != nullptr) tensors.push_back(tensor);
    }
    work = work_of(tensors, input_count, {});
  }

  [[nodiscard]] const StoredTensor& stored(std::size_t index) const {
    const Inspection& inspection = inspected.recording.inspection;
    return index < input_count ? *inspection.find_before(tensors[index])
                               : *inspection.find_after(tensors[index]);
  }
  [[nodiscard]] std::int64_t occurrence() const { return inspected.recording.inspection.occurrence; }
  [[nodiscard]] bool is_episode() const { return inspected.recording.inspection.episode.has_value(); }
  [[nodiscard]] diagnose::Layer layer() const { return diagnose::Layer(inspected.details["stack"]); }

  Inspected inspected;
  std::vector<Operand> tensors;
  std::size_t input_count = 0;
  std::uint64_t work = 0;
};

std::vector<Captured> captures_of(const Run& run) {
  std::vector<Captured> all;
  for (Inspected& each : diagnose::inspected_calls(run.trace)) {
    if (each.event.process == run.process.id && each.recording.inspection.has_data())
      all.emplace_back(std::move(each));
  }
  return all;
}

// Adds one chunk. Components narrower than a byte are compared by the byte, and have no size.
void add_chunk(const Operand& tensor, std::uint64_t start, const Both<std::string>& bytes,
               TensorDifference& total) {
  const Element& element = *tensor.layout.element;
  const std::size_t size = std::max(element.component_bits / 8, 1);
  const auto position = [&](std::size_t at) {
    return static_cast<std::int64_t>((start + at) * 8 / element.bits());
  };
  std::int64_t latest = -1;
  for (std::size_t at = 0; at + size <= std::min(bytes[0].size(), bytes[1].size()); at += size) {
    const auto own = load<std::uint64_t>(std::string_view(bytes[0]).substr(at, size));
    const auto other = load<std::uint64_t>(std::string_view(bytes[1]).substr(at, size));
    const double value = element.component_bits < 8 ? 0 : element.decode(own);
    if (std::isfinite(value)) total.largest_value = std::max(total.largest_value, std::fabs(value));
    if (own == other) continue;
    if (total.different == 0) total.worst = total.first = replay::index_of(tensor, position(at));
    if (std::exchange(latest, position(at)) != position(at)) ++total.different;
    const double gap = element.component_bits < 8 ? 0 : std::fabs(element.decode(other) - value);
    if (gap <= total.largest_difference || std::isinf(total.largest_difference)) continue;
    total.largest_difference = std::isnan(gap) ? INFINITY : gap;
    total.worst = replay::index_of(tensor, position(at));
  }
}

std::vector<TensorDifference> differences_of(const Captured& good, const Captured& bad) {
  std::vector<TensorDifference> all;
  for (std::size_t index = 0; index < good.tensors.size(); ++index) {
    const Operand& tensor = good.tensors[index];
    const StoredTensor& own = good.stored(index);
    const StoredTensor& other = bad.stored(index);
    if (own.chunks == other.chunks) continue;
    TensorDifference total{good.inspected.event.call, good.occurrence(), tensor.name,
                           index >= good.input_count, tensor.footprint().count()};
    for (std::size_t chunk = 0; chunk < std::min(own.chunks.size(), other.chunks.size()); ++chunk) {
      add_chunk(
          tensor, chunk * problem::Packing::chunk_bytes,
          {good.inspected.recording.chunks(own.chunks[chunk], tensor.packing().size_of(chunk)),
           bad.inspected.recording.chunks(other.chunks[chunk], bad.tensors[index].packing().size_of(chunk))},
          total);
    }
    all.push_back(std::move(total));
  }
  return all;
}

Divergence divergence_of(const Both<Run>& runs, const Captured& good, const Captured& bad,
                         const TensorDifference& first) {
  Divergence found = divergence_at(runs[0], good.inspected.event.call, good.inspected.details["stack"]);
  found.tensor = first.tensor;
  std::vector<std::string> compared;
  for (const Operand& tensor : std::span(good.tensors).first(good.input_count))
    compared.push_back(tensor.key);
  add_explanation(first.is_output
                      ? explain_results({runs[0].trace, runs[0].process, good.inspected.call},
                                        {runs[1].trace, runs[1].process, bad.inspected.call}, compared)
                      : Explanation{Cause::input, {}},
                  found);
  if (!first.is_output) found.message = fmt::format("The input {} of this call differs.", first.tensor);
  found.evidence.emplace_back("it is the first captured call that differs; an earlier one may too");
  found.next = "record both runs with --fingerprint to find the first of all";
  return found;
}

}  // namespace

std::string TensorDifference::text() const {
  return fmt::format(
      "{} {} differs in {} of {}, first at {}, and most at {}: by {:.3g}, where the good run's values reach "
      "{:.3g}",
      is_output ? "output" : "input", tensor, count_text(different), counted(elements, "element"),
      shape_text(first), shape_text(worst), largest_difference, largest_value);
}

std::int64_t compare_captures(const Both<Run>& runs, bool fingerprints_agree, Values& values) {
  std::vector<Captured> others = captures_of(runs[1]);
  const std::vector<Captured> own = captures_of(runs[0]);
  std::int64_t pairs = 0;
  for (const Captured& good : own) {
    // Autotuning may give one occurrence another number in each run, so a lone capture of some work needs no
    // equal one.
    const bool is_lone = std::ranges::count(own, good.work, &Captured::work) == 1 &&
                         std::ranges::count(others, good.work, &Captured::work) == 1 && !good.is_episode();
    const auto bad = std::ranges::find_if(others, [&](const Captured& each) {
      if (each.work != good.work || each.layer().in_graph != good.layer().in_graph) return false;
      if (each.is_episode() && good.is_episode() && each.layer().text() != good.layer().text()) return false;
      return each.occurrence() == good.occurrence() || (is_lone && !each.is_episode());
    });
    if (bad == others.end()) continue;
    const std::vector<TensorDifference> found = differences_of(good, *bad);
    if (!found.empty() && fingerprints_agree) {
      values.compared.emplace_back(
          "captures that differ are left out: by the fingerprints, they are not of the same step");
      continue;
    }
    if (bad->occurrence() != good.occurrence())
      values.compared.push_back(
          fmt::format("occurrence {} of the good run was set against occurrence {} of the bad",
                      good.occurrence(), bad->occurrence()));
    if (!found.empty() && !values.divergence)
      values.divergence = divergence_of(runs, good, *bad, found.front());
    values.tensors.insert(values.tensors.end(), found.begin(), found.end());
    others.erase(bad);
    ++pairs;
  }
  return pairs;
}

}  // namespace cutape::divergence
