#include "schema/problem/attention.hpp"

#include <set>

namespace cutape::problem {
namespace {

// The product that a tensor comes from, through operations that keep its shape.
const Operation* source_product(const Graph& graph, std::int64_t uid, std::set<std::int64_t>& visited) {
  const Operation* producer = visited.insert(uid).second ? graph.producer(uid) : nullptr;
  if (producer == nullptr || producer->kind == "MATMUL") return producer;
  for (const Operation::Port& port : producer->ports) {
    const Operation* product = port.written ? nullptr : source_product(graph, port.uid, visited);
    if (product != nullptr) return product;
  }
  return nullptr;
}

bool is_input(const Graph& graph, const GraphTensor* tensor) {
  return tensor != nullptr && !tensor->is_virtual && !tensor->by_value &&
         graph.producer(tensor->uid) == nullptr;
}

bool has_rank_four(const GraphTensor* tensor) {
  return tensor != nullptr && tensor->layout.dimensions.size() == 4;
}

// The backward pass multiplies dO by O. dO also goes into products, and O into nothing else.
const GraphTensor* find_forward_output(const Graph& graph, const Layout& query) {
  for (const GraphTensor& tensor : graph.tensors) {
    const auto& sizes = tensor.layout.dimensions;
    if (!is_input(graph, &tensor) || sizes.size() != 4 ||
        !std::equal(sizes.begin(), sizes.end() - 1, query.dimensions.begin()))
      continue;
    int multiplications = 0;
    int others = 0;
    for (const Operation& operation : graph.operations) {
      for (const Operation::Port& port : operation.ports) {
        if (port.uid == tensor.uid) ++(operation.pointwise_mode() == "MUL" ? multiplications : others);
      }
    }
    if (multiplications == 1 && others == 0 && sizes.back() > 1) return &tensor;
  }
  return nullptr;
}

std::optional<Attention> fused_attention(const Graph& graph, const Operation& operation) {
  const GraphTensor* query = graph.tensor(operation, "Q");
  const GraphTensor* key = graph.tensor(operation, "K");
  if (!has_rank_four(query) || !has_rank_four(key)) return std::nullopt;
  const auto& sizes = key->layout.dimensions;
  const bool transposed =
      sizes[3] != query->layout.dimensions[3] || (key->layout.strides[2] == 1 && key->layout.strides[3] != 1);
  Attention attention{operation.kind == "SDPA_BWD", query->layout, sizes[1], sizes[transposed ? 3 : 2]};
  if (attention.backward) {
    attention.statistics = graph.tensor(operation, "STATS");
    attention.output = graph.tensor(operation, "O");
  }
  return attention;
}

}  // namespace

std::optional<Attention> find_attention(const Graph& graph) {
  if (const Operation* fused = graph.first("SDPA_")) return fused_attention(graph, *fused);
  for (const Operation& exponential : graph.operations) {
    const Operation::Port* shifted = exponential.pointwise_mode() == "EXP" ? exponential.port("X") : nullptr;
    const Operation* subtraction = shifted != nullptr ? graph.producer(shifted->uid) : nullptr;
    if (subtraction == nullptr || subtraction->pointwise_mode() != "SUB") continue;
    const GraphTensor* scores = graph.tensor(*subtraction, "X");
    std::set<std::int64_t> visited;
    const Operation* product = has_rank_four(scores) ? source_product(graph, scores->uid, visited) : nullptr;
    if (product == nullptr || !has_rank_four(graph.tensor(*product, "A")) ||
        !has_rank_four(graph.tensor(*product, "B")))
      continue;
    const GraphTensor* subtrahend = graph.tensor(*subtraction, "B");
    Attention attention{is_input(graph, subtrahend), graph.tensor(*product, "A")->layout,
                        graph.tensor(*product, "B")->layout.dimensions[1], scores->layout.dimensions[3]};
    if (attention.backward) {
      attention.statistics = subtrahend;
      attention.output = find_forward_output(graph, attention.query);
      attention.scores = scores;
    }
    return attention;
  }
  return std::nullopt;
}

}  // namespace cutape::problem
