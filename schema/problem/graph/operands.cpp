// The buffers of a variant pack.

#include <algorithm>
#include <functional>
#include <map>

#include "schema/model/names.hpp"
#include "schema/problem/graph/graph_call.hpp"
#include "schema/problem/graph/sequences.hpp"

namespace cutape::problem {
namespace {

using Fill = PortRow::Fill;
using Group = Operation::Group;

constexpr std::int64_t max_listed = 1 << 24;

// The size of an axis of a port's tensor, or 1 if the operation has no such port or axis.
std::int64_t size_of(const Graph& graph, const Operation& operation, const PortAxis& axis) {
  const GraphTensor* tensor = graph.tensor(operation, axis.role);
  if (tensor == nullptr || axis.from_end == 0 || tensor->layout.dimensions.size() < axis.from_end) return 1;
  return tensor->layout.dimensions[tensor->layout.dimensions.size() - axis.from_end];
}

void list(Operand& operand, std::vector<double> values) {
  operand.content = Content::listed;
  operand.values = std::move(values);
}

// Gives each element of the operand the value that `value_at` has for its offset.
void list_each(Operand& operand, const std::function<std::int64_t(std::int64_t)>& value_at) {
  std::vector<double> values(std::clamp<std::int64_t>(operand.layout.extent(), 1, max_listed));
  for (std::int64_t offset = 0; offset < std::ssize(values); ++offset)
    values[offset] = static_cast<double>(value_at(offset));
  list(operand, std::move(values));
}

void list_multiples(Operand& operand, std::int64_t step) {
  list_each(operand, [step](std::int64_t offset) { return saturating_product(offset, step); });
}

void apply_fill(Operand& operand, const Graph& graph, const Operation& operation, const PortRow& port) {
  const std::int64_t size = std::max<std::int64_t>(size_of(graph, operation, port.sized_by), 1);
  const std::int64_t parts = std::max<std::int64_t>(size_of(graph, operation, port.paged_by), 1);
  const auto length = [&] { return std::min(saturating_product(size, parts), most_tokens(graph)); };
  const auto top_k = [&] { return std::max<std::int64_t>(operation.setting("_TOP_K").as_integer(), 1); };
  switch (port.fill) {
    case Fill::any:
      return;
    case Fill::positive:
      operand.content = Content::positive;
      return;
    case Fill::ones:
      operand.content = Content::ones;
      return;
    case Fill::epsilon:
      return list(operand, {1e-5});
    case Fill::all_bits:
      return list(operand, {0xff});
    case Fill::lengths:
      return list(operand, {static_cast<double>(length())});
    case Fill::running_lengths:
      return list_multiples(operand, length());
    case Fill::pages:
      return list_each(operand, [&](std::int64_t offset) { return offset % size; });
    case Fill::offsets: {
      // One offset more than there are groups marks the end of the last.
      const std::int64_t groups = std::max<std::int64_t>(operand.layout.count() / parts * parts, 1);
      return list_each(operand, [&](std::int64_t offset) {
        return std::min(saturating_product(offset, size) / groups, size);
      });
    }
    case Fill::tokens:
      return list_each(operand, [&, each = top_k()](std::int64_t offset) { return offset / each % size; });
    case Fill::choices:
      return list_each(operand, [each = top_k()](std::int64_t offset) { return offset % each; });
  }
}

// The content that a tensor gets before its uses are looked at. A single number is taken for a scale, and a
// wide integer for an index, for which zero is valid.
Content plain_content(const Layout& layout) {
  if (layout.element == nullptr) return Content::random;
  if (layout.element->coding == Element::Coding::boolean) return Content::ones;
  if (layout.element->is_integer() && layout.element->bits() >= 32) return Content::scratch;
  return layout.count() == 1 ? Content::ones : Content::random;
}

// The name that users see for a port's role, such as "dX" for DX.
std::string name_of(const std::string& role) {
  return role.size() == 2 && role.starts_with('D') ? "d" + role.substr(1) : role;
}

void apply_port(Operand& operand, const Graph& graph, const Operation& operation,
                const Operation::Port& port) {
  if (port.row == nullptr) return;
  const PortRow& row = *port.row;
  apply_fill(operand, graph, operation, row);
  if (operation.is(Group::convolution) || operation.is(Group::attention)) operand.name = name_of(port.role);
  if (!row.shown.empty()) operand.name = row.shown;
  if (row.is_logarithm) operand.is_logarithm = true;
  if (row.is_internal) operand.internal = true;
  if (row.is_internal && !operand.written) operand.content = Content::scratch;
  if (row.mask_if != nullptr && row.mask_if(operation)) operand.mask = true;
  if (row.accumulates) operand.partial = true;
  if (row.addend.empty()) return;
  const Value& factor = operation.setting(row.addend);
  operand.read = operand.mask = !factor.is_null() && !is_zero(factor);
}

void apply_attention(Operand& operand, const Graph& graph, const Attention& attention) {
  const GraphTensor* tensor = graph.tensor(operand.uid);
  if (tensor == attention.statistics) operand.content = Content::statistics;
  if (tensor == attention.output) operand.content = Content::attention_output;
  if (std::string role = attention_role(graph, attention, *tensor); !role.empty())
    operand.name = std::move(role);
  // cudnn-frontend lays the backward pass's row sums and accumulators in its workspace, and zeroes them.
  if (attention.backward && operand.written && graph.is_consumed(operand.uid)) {
    operand.content = Content::scratch;
    operand.role = Operand::Role::workspace;
  }
}

Operand describe(const Graph& graph, const GraphTensor& tensor, std::string path) {
  Operand operand = Operand::of(std::move(path), tensor.layout, plain_content(tensor.layout),
                                graph.producer(tensor.uid) != nullptr);
  operand.name = "tensor " + std::to_string(tensor.uid);
  operand.alignment = tensor.alignment;
  operand.uid = tensor.uid;
  operand.read = !operand.written;
  operand.partial = (tensor.ragged_offsets || graph.has_lengths()) && tensor.layout.count() > 1;
  for (const Operation& operation : graph.operations) {
    for (const Operation::Port& port : operation.ports) {
      if (port.uid == tensor.uid) apply_port(operand, graph, operation, port);
    }
  }
  if (const std::int64_t step = offset_step(graph, tensor.uid); step > 0) list_multiples(operand, step);
  return operand;
}

}  // namespace

std::vector<Operand> GraphCall::operands(const Node& call) const {
  const std::vector<std::int64_t> uids = call["variantPack"][names::pack_uids].as_integers();
  std::map<std::int64_t, std::string> paths;
  std::vector<Operand> all;
  for (std::size_t index = 0; index < uids.size(); ++index) {
    const GraphTensor* tensor = graph->tensor(uids[index]);
    if (tensor == nullptr) continue;
    Operand& operand = all.emplace_back(describe(
        *graph, *tensor,
        join_path("variantPack", names::pack_pointers) + (uids.size() == 1 ? "" : item_name(index))));
    paths[operand.uid] = operand.path;
    const Value& scalar = call[names::by_value][std::to_string(tensor->uid)];
    if (scalar.kind == Kind::scalar) list(operand, scalar.as_reals());
    if (!scalar.is_null()) operand.role = Operand::Role::by_value;
    if (attention) apply_attention(operand, *graph, *attention);
    operand.is_logarithm = operand.is_logarithm || operand.name == statistics_role;
    operand.mask = operand.mask || operand.is_logarithm || operand.name == bias_role;
  }
  for (Operand& operand : all) {
    if (const auto offsets = graph->tensor(operand.uid)->ragged_offsets) {
      operand.ragged_by = paths[*offsets];
      operand.ragged_extent = operand.layout.extent();
      operand.ragged_unit = graph->tensor(operand.uid)->ragged_unit;
    }
  }
  return all;
}

}  // namespace cutape::problem
