// A typed view of the cuBLASLt calls that describe a product: the matmul, its heuristic and its check.
#pragma once

#include <optional>
#include <string>

#include "schema/problem/layout.hpp"

namespace cutape::problem {

struct LtMatrix {
  explicit LtMatrix(const Value& descriptor);

  // Of one matrix of the batch, with the tiles of the COL32 orders rounded up.
  [[nodiscard]] Layout layout() const;
  // What the leading dimension must at least be.
  [[nodiscard]] std::int64_t least_leading_dimension() const;

  const Element* element;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t leading_dimension;
  std::string order;  // "COL", "ROW", "COL32", ...
  std::int64_t batch;
  std::int64_t batch_stride;
  std::int64_t plane_offset;  // bytes to the imaginary parts; 0 if they are interleaved
  bool is_pointer_array;
};

struct LtMatmul {
  // Nothing unless the call has an operation descriptor and layouts.
  static std::optional<LtMatmul> of(const Node& call);

  // An attribute of the operation, by its name after CUBLASLT_MATMUL_DESC_. Null if it is the default.
  [[nodiscard]] const Value& setting(std::string_view name) const;
  [[nodiscard]] bool transposes(char matrix) const;
  [[nodiscard]] std::int64_t m() const { return transposes('A') ? a.columns : a.rows; }
  [[nodiscard]] std::int64_t k() const { return transposes('A') ? a.rows : a.columns; }
  [[nodiscard]] std::int64_t n() const { return transposes('B') ? b.rows : b.columns; }
  // Without "CUBLASLT_EPILOGUE_"; empty for the default.
  [[nodiscard]] std::string epilogue() const;

  Value operation;
  LtMatrix a;
  LtMatrix b;
  LtMatrix c;
  LtMatrix d;
};

// "algo 66 tile 128x128", with the rest of its configuration if asked; empty for no algorithm.
std::string lt_algorithm_text(const Value& algorithm, bool in_full);

}  // namespace cutape::problem
