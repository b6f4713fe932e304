#include "schema/problem/graph/graph.hpp"

#include <algorithm>

#include "schema/model/names.hpp"
#include "schema/text/strings.hpp"

namespace cutape::problem {
namespace {

constexpr std::string_view operation_prefix = "CUDNN_BACKEND_OPERATION_";

std::string_view between(std::string_view text, std::string_view prefix, std::string_view suffix) {
  if (text.starts_with(prefix)) text.remove_prefix(prefix.size());
  if (text.ends_with(suffix)) text.remove_suffix(suffix.size());
  return text;
}

void add_tensor(std::vector<GraphTensor>& tensors, const Value& descriptor) {
  GraphTensor tensor = graph_tensor(descriptor);
  if (tensor.ragged_offsets) add_tensor(tensors, descriptor["CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC"]);
  if (std::ranges::count(tensors, tensor.uid, &GraphTensor::uid) == 0) tensors.push_back(std::move(tensor));
}

Operation read_operation(const NodeRef& node, std::vector<GraphTensor>& tensors) {
  const std::string kind = operation_kind(node->type());
  Operation operation{kind, find_operation_row(kind), {}, node};
  const std::string prefix = attribute_prefix(kind);
  for (const auto& [name, value] : node->fields()) {
    for (const Value& item : value.items()) {
      if (!item.node || item.node->type() != names::tensor) continue;
      const std::string role(role_of_attribute(between(name, prefix, "")));
      const PortRow* row = operation.row != nullptr ? operation.row->port(role) : nullptr;
      // Most operations call their result Y or OUTPUT, which is the best guess for an operation without a
      // row.
      const bool written = row == nullptr ? operation.row == nullptr && (role == "Y" || role == "OUTPUT")
                           : row->written_if != nullptr ? row->written_if(operation)
                                                        : row->written;
      operation.ports.push_back({role, item["CUDNN_ATTR_TENSOR_UNIQUE_ID"].as_integer(), written, row});
      add_tensor(tensors, item);
    }
  }
  return operation;
}

// How many leading axes of a port may go by position. In attention, the last axis of a matrix of scores is
// the keys, where the other tensors have their width.
std::size_t comparable_axes(const Operation& operation, const Operation::Port& port) {
  const bool is_scores = port.row == nullptr || port.role == "DBIAS";
  return is_scores && operation.is(Operation::Group::attention) ? 2 : SIZE_MAX;
}

bool is_operation(const Value& value) {
  return value.node && value.node->type().starts_with(operation_prefix);
}

// A nested part's operations join the graph's own, and share its uids.
void add_operation(Graph& graph, const NodeRef& node, bool is_nested) {
  Operation operation = read_operation(node, graph.tensors);
  operation.is_nested = is_nested;
  const std::string prefix = attribute_prefix(operation.kind);
  for (const NestedRow& nested : operation.row != nullptr ? operation.row->nested : OperationRow{}.nested) {
    const std::string name = prefix + std::string(nested.attribute);
    const Value& part = (*node)[name];
    const std::size_t known = graph.operations.size();
    for (const Value& inner : is_operation(part) ? part.items() : part[names::graph_operations].items()) {
      if (inner.node) add_operation(graph, inner.node, true);
    }
    if (graph.operations.size() == known) continue;
    const auto add_end = [&](std::string_view role, const char* inner_role, const char* setting,
                             bool written) {
      const Value& stated = (*node)[name + setting];
      const GraphTensor* tensor = is_operation(part) ? graph.tensor(graph.operations.back(), inner_role)
                                  : stated.is_null() ? nullptr
                                                     : graph.tensor(stated.as_integer());
      if (tensor != nullptr) operation.ports.push_back({std::string(role), tensor->uid, written, nullptr});
    };
    add_end(nested.handed, "X", "_INPUT_UID", true);
    add_end(nested.taken, "Y", "_OUTPUT_UID", false);
  }
  graph.operations.push_back(std::move(operation));
}

}  // namespace

std::string operation_kind(std::string_view descriptor_type) {
  return std::string(between(descriptor_type, operation_prefix, "_DESCRIPTOR"));
}

std::string attribute_prefix(std::string_view kind) {
  const OperationRow* row = find_operation_row(kind);
  return "CUDNN_ATTR_OPERATION_" + std::string(row != nullptr ? row->stem : kind) + "_";
}

NodeRef finalized(const NodeRef& recipe) {
  return recipe->with(names::finalized, Value::boolean(true));
}

GraphTensor graph_tensor(const Value& descriptor) {
  const auto attribute = [&](const char* name) -> const Value& {
    return descriptor[std::string("CUDNN_ATTR_TENSOR_") + name];
  };
  GraphTensor tensor;
  tensor.uid = attribute("UNIQUE_ID").as_integer();
  tensor.layout = {
      attribute("DATA_TYPE").is_null() ? nullptr : element_of_cudnn(attribute("DATA_TYPE").as_code()),
      attribute("DIMENSIONS").as_integers(), attribute("STRIDES").as_integers()};
  if (const std::int64_t vector = attribute("VECTOR_COUNT").as_integer(); vector > 1) {
    tensor.vector_count = vector;
    tensor.layout.dimensions.push_back(vector);
    for (std::int64_t& stride : tensor.layout.strides) stride = saturating_product(stride, vector);
    tensor.layout.strides.push_back(1);
  }
  tensor.layout.strides.resize(tensor.layout.dimensions.size());
  tensor.alignment = attribute("BYTE_ALIGNMENT").as_integer();
  tensor.is_virtual = attribute("IS_VIRTUAL").as_integer() != 0;
  tensor.by_value = attribute("IS_BY_VALUE").as_integer() != 0;
  tensor.reordered = attribute("REORDERING_MODE").as_integer() != 0;
  if (const Value& offsets = attribute("RAGGED_OFFSET_DESC"); offsets.node)
    tensor.ragged_offsets = offsets["CUDNN_ATTR_TENSOR_UNIQUE_ID"].as_integer();
  tensor.ragged_unit = std::max<std::int64_t>(attribute("RAGGED_OFFSET_MULTIPLIER").as_integer(), 1);
  const Value& constant = descriptor[names::tensor_constant][item_name(0)];
  if (constant.kind == Kind::array && tensor.layout.element != nullptr)
    tensor.constant = tensor.layout.element->decode(load<std::uint64_t>(constant.bytes));
  return tensor;
}

const Operation::Port* Operation::port(std::string_view role) const {
  const auto found = std::ranges::find(ports, role, &Port::role);
  return found == ports.end() ? nullptr : &*found;
}

const Value& Operation::setting(std::string_view ending) const {
  for (const auto& [name, value] : node->fields()) {
    if (name.ends_with(ending)) return value;
    if (!value.node || value.node->type() == names::tensor || value.node->type() == names::graph ||
        is_operation(value))
      continue;
    for (const Field& own : value.node->fields()) {
      if (own.name.ends_with(ending)) return own.value;
    }
  }
  return (*node)[ending];
}

std::string Operation::name() const {
  return lower(is(Group::pointwise) ? pointwise_mode() : kind);
}

std::string Operation::pointwise_mode() const {
  if (!is(Group::pointwise)) return {};
  return std::string(between(setting("_POINTWISE_MODE").as_name(), "CUDNN_POINTWISE_", ""));
}

Graph::Graph(const NodeRef& descriptor) {
  Value at = Value::tree(descriptor);
  for (const std::string_view step :
       {names::plan_config, names::config_engine, names::engine_graph, names::heuristic_graph}) {
    if (!at[names::config_knobs].is_null()) engine.knobs.clear();
    for (const Value& choice : at[names::config_knobs].items())
      engine.knobs.push_back({choice[names::knob_type].as_integer(), choice[names::knob_value].as_integer()});
    if (!at[names::engine_index].is_null()) {
      engine.kind = Candidate::Kind::engine;
      engine.number = at[names::engine_index].as_integer();
    }
    if (at[step].node) at = Value::tree(at[step].node);
  }
  if (!engine.is_chosen()) engine = {};
  if (!at.node) return;
  if (at.node->type() == names::graph) node = at.node;
  for (const Value& operation : is_operation(at) ? at.items() : at[names::graph_operations].items()) {
    if (operation.node) add_operation(*this, operation.node, false);
  }
}

const GraphTensor* Graph::tensor(std::int64_t uid) const {
  const auto found = std::ranges::find(tensors, uid, &GraphTensor::uid);
  return found == tensors.end() ? nullptr : &*found;
}

const GraphTensor* Graph::tensor(const Operation& operation, std::string_view role) const {
  const Operation::Port* port = operation.port(role);
  return port != nullptr ? tensor(port->uid) : nullptr;
}

const Operation* Graph::producer(std::int64_t uid) const {
  const auto found = std::ranges::find_if(operations, [&](const Operation& operation) {
    return std::ranges::any_of(operation.ports,
                               [&](const Operation::Port& port) { return port.written && port.uid == uid; });
  });
  return found == operations.end() ? nullptr : &*found;
}

bool Graph::has_lengths() const {
  return std::ranges::any_of(operations, [](const Operation& operation) {
    return std::ranges::any_of(operation.ports, [](const Operation::Port& port) {
      return port.row != nullptr && port.row->shortens;
    });
  });
}

bool Graph::is_consumed(std::int64_t uid) const {
  return std::ranges::any_of(operations, [&](const Operation& operation) {
    return std::ranges::any_of(operation.ports,
                               [&](const Operation::Port& port) { return !port.written && port.uid == uid; });
  });
}

const Operation* Graph::first(Operation::Group group) const {
  const auto found = std::ranges::find_if(operations, [&](const Operation& each) { return each.is(group); });
  return found == operations.end() ? nullptr : &*found;
}

Convolution Graph::convolution(const Operation& operation) const {
  using Direction = Convolution::Direction;
  const auto layout = [&](const std::string& role) {
    const GraphTensor* found = tensor(operation, operation.port(role) != nullptr ? role : "D" + role);
    return found != nullptr ? found->layout : Layout{};
  };
  Convolution result{Direction::forward,
                     layout("X"),
                     layout("W"),
                     layout("Y"),
                     operation.setting("PRE_PADDINGS").as_integers(),
                     operation.setting("POST_PADDINGS").as_integers(),
                     operation.setting("FILTER_STRIDES").as_integers(),
                     operation.setting("DILATIONS").as_integers()};
  if (operation.row->port("DX") != nullptr) result.direction = Direction::backward_data;
  if (operation.row->port("DW") != nullptr) result.direction = Direction::backward_filter;
  // A graph states no group count: it follows from the channels.
  if (result.x.dimensions.size() > 1 && result.w.dimensions.size() > 1 && result.w.dimensions[1] > 0) {
    result.groups = std::max<std::int64_t>(result.x.dimensions[1] / result.w.dimensions[1], 1);
  }
  result.flips = operation.setting("CONV_MODE").as_name() == "CUDNN_CONVOLUTION";
  result.compute = element_of_cudnn(operation.setting("COMP_TYPE").as_code());
  return result;
}

std::vector<std::pair<GraphAxis, GraphAxis>> shared_axes(const Graph& graph, const Operation& operation) {
  using ByPosition = SharedAxes::ByPosition;
  const SharedAxes axes = operation.row != nullptr ? operation.row->axes : SharedAxes{};
  const auto rank_of = [&](std::int64_t uid) { return graph.tensor(uid)->layout.dimensions.size(); };
  const auto axis_of = [&](const PortAxis& axis) -> std::optional<GraphAxis> {
    const Operation::Port* port = operation.port(axis.role);
    if (port == nullptr || rank_of(port->uid) < axis.from_end) return std::nullopt;
    return GraphAxis{port->uid, rank_of(port->uid) - axis.from_end};
  };
  const auto goes_by_position = [&](std::size_t axis) {
    if (axes.by_position == ByPosition::all_but_last_two)
      return axis < axis_of({axes.pairs.begin()->one.role, 2}).value_or(GraphAxis{}).second;
    return axes.by_position == ByPosition::all ||
           (axes.by_position == ByPosition::all_but_third && axis != 2);
  };
  std::vector<std::pair<GraphAxis, GraphAxis>> pairs;
  for (const Operation::Port& one : operation.ports) {
    for (const Operation::Port& other : operation.ports) {
      const std::size_t end = std::min({comparable_axes(operation, one), comparable_axes(operation, other),
                                        rank_of(one.uid), rank_of(other.uid)});
      for (std::size_t axis = 0; axis < end; ++axis) {
        if (one.uid != other.uid && goes_by_position(axis))
          pairs.push_back({{one.uid, axis}, {other.uid, axis}});
      }
    }
  }
  for (const auto& [one, other] : axes.pairs) {
    const auto left = axis_of(one);
    const auto right = axis_of(other);
    if (left && right) pairs.emplace_back(*left, *right);
  }
  return pairs;
}

Value one_or_list(std::vector<Value> items) {
  return items.size() == 1 ? items.front() : Value::list(std::move(items));
}

Value sorted_knobs(std::vector<Value> choices) {
  std::ranges::stable_sort(choices, {},
                           [](const Value& choice) { return choice[names::knob_type].as_integer(); });
  return one_or_list(std::move(choices));
}

NodeRef make_config(const Node& engine, std::int64_t index, std::span<const Knob> knobs) {
  const NodeRef config =
      make_node(names::config)
          ->with(names::config_engine,
                 Value::tree(finalized(engine.with(names::engine_index, Value::integer(index)))));
  std::vector<Value> choices;
  for (const Knob& knob : knobs) {
    choices.push_back(Value::tree(make_node(
        names::knob, {{std::string(names::knob_type), Value::enumerator("cudnnBackendKnobType_t", knob.type)},
                      {std::string(names::knob_value), Value::integer(knob.value)},
                      {std::string(names::finalized), Value::boolean(true)}})));
  }
  if (choices.empty()) return finalized(config);
  return finalized(config->with(names::config_knobs, sorted_knobs(std::move(choices))));
}

}  // namespace cutape::problem
