// A typed view of a cuDNN operation graph, and of the engine chosen for it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "schema/problem/graph/operation_rows.hpp"
#include "schema/problem/terms/candidate.hpp"
#include "schema/problem/terms/convolution.hpp"

namespace cutape::problem {

struct GraphTensor {
  std::int64_t uid = 0;
  Layout layout;
  std::int64_t alignment = 0;
  bool is_virtual = false;
  bool by_value = false;
  bool reordered = false;
  std::int64_t vector_count = 0;               // if above 1, the size of the layout's extra last axis
  std::optional<std::int64_t> ragged_offsets;  // the uid of the tensor that holds the offsets
  std::int64_t ragged_unit = 1;                // the elements that one unit of an offset stands for
  std::optional<double> constant;              // the value of a scalar that is compiled into the kernel
};

struct Operation {
  using Group = OperationRow::Group;

  struct Port {
    std::string role;  // the attribute's name without its prefix or "DESC": "X", "DY", "GEMM_M_OVERRIDE"
    std::int64_t uid;
    bool written;
    const PortRow* row;  // null for an attribute that the rows lack, and for the ends of a nested part
  };

  std::string kind;         // "CONVOLUTION_FORWARD", "MATMUL", "POINTWISE", ...
  const OperationRow* row;  // null for a kind that the rows do not have
  std::vector<Port> ports;
  NodeRef node;
  bool is_nested = false;  // in another operation

  [[nodiscard]] bool is(Group group) const { return row != nullptr && row->group == group; }
  [[nodiscard]] const Port* port(std::string_view role) const;
  // An attribute of the operation or of its own descriptor, by how its name ends.
  [[nodiscard]] const Value& setting(std::string_view ending) const;
  // A pointwise operation's mode without "CUDNN_POINTWISE_"; otherwise empty.
  [[nodiscard]] std::string pointwise_mode() const;
  // The operation's pointwise mode, or else its kind, in lower case.
  [[nodiscard]] std::string name() const;
};

struct Graph {
  // Reads the graph in a plan, configuration, engine, heuristic, graph or single operation. Any other
  // descriptor gives an empty graph.
  explicit Graph(const NodeRef& descriptor);

  [[nodiscard]] const GraphTensor* tensor(std::int64_t uid) const;
  [[nodiscard]] const GraphTensor* tensor(const Operation& operation, std::string_view role) const;
  [[nodiscard]] const Operation* producer(std::int64_t uid) const;
  [[nodiscard]] bool is_consumed(std::int64_t uid) const;
  // Whether a tensor of lengths shortens its sequences.
  [[nodiscard]] bool has_lengths() const;
  [[nodiscard]] const Operation* first(Operation::Group group) const;
  // `operation` must belong to Group::convolution.
  [[nodiscard]] Convolution convolution(const Operation& operation) const;

  NodeRef node;                       // the operation graph's recipe
  std::vector<Operation> operations;  // a nested operation comes before the one that holds it
  std::vector<GraphTensor> tensors;
  Candidate engine;
};

// An axis of a tensor, by the tensor's uid and the axis's number.
using GraphAxis = std::pair<std::int64_t, std::size_t>;

// The pairs of axes that the operation needs to be equal, unless one broadcasts.
std::vector<std::pair<GraphAxis, GraphAxis>> shared_axes(const Graph& graph, const Operation& operation);

GraphTensor graph_tensor(const Value& descriptor);

// "MATMUL" of CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, and how the names of that kind's attributes start.
std::string operation_kind(std::string_view descriptor_type);
std::string attribute_prefix(std::string_view kind);

NodeRef finalized(const NodeRef& recipe);

// The recipe of a finalized engine configuration. `engine` holds the graph and any other attributes.
NodeRef make_config(const Node& engine, std::int64_t index, std::span<const Knob> knobs);

// Knob choices in the one order that call ids use.
Value sorted_knobs(std::vector<Value> choices);

// A backend attribute holds one descriptor as itself, and several as a list.
Value one_or_list(std::vector<Value> items);

}  // namespace cutape::problem
