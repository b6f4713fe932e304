// One view of a convolution, whether it came through the classic interface or a graph.
#pragma once

#include <optional>
#include <string>

#include "schema/problem/graph.hpp"

namespace cutape::problem {

struct Convolution {
  enum class Direction : std::uint8_t { forward, backward_data, backward_filter };

  static std::optional<Convolution> of_classic(const Node& call);
  static std::optional<Convolution> of_graph(const Graph& graph);
  static Convolution of_operation(const Graph& graph, const Operation& operation);

  Direction direction = Direction::forward;
  // By their place in the forward pass: `x` is dx in the backward-data direction.
  Layout x;
  Layout w;
  Layout y;
  std::vector<std::int64_t> pad_before;
  std::vector<std::int64_t> pad_after;
  std::vector<std::int64_t> stride;
  std::vector<std::int64_t> dilation;
  std::int64_t groups = 1;
  bool flips = false;  // a true convolution, and not a cross-correlation
  const Element* compute = nullptr;
};

}  // namespace cutape::problem
