#include <algorithm>

#include "schema/problem/blas.hpp"
#include "schema/problem/operands.hpp"

namespace cutape::problem {
namespace {

using Storage = BlasOperand::Storage;

constexpr std::int64_t max_order = 1 << 24;

// Where the diagonal lies in each of the three ways of storing a triangle.
std::vector<std::int64_t> diagonal_of(const BlasOperand& matrix, bool upper) {
  const std::int64_t order = matrix.storage == Storage::banded ? matrix.columns : matrix.rows;
  std::vector<std::int64_t> offsets;
  for (std::int64_t column = 0; column < order && order <= max_order; ++column) {
    if (matrix.storage == Storage::packed) {
      offsets.push_back(upper ? column * (column + 3) / 2 : column * (2 * order - column + 1) / 2);
    } else {
      const std::int64_t row = matrix.storage == Storage::matrix ? column : upper ? matrix.rows - 1 : 0;
      offsets.push_back(saturating_sum(row, saturating_product(column, matrix.step)));
    }
  }
  return offsets;
}

Operand to_operand(const Node& call, const BlasCall& blas, std::size_t index) {
  const BlasProblem& first = blas.problems.front();
  const BlasOperand& matrix = first.operands[index];
  Operand operand{std::string(matrix.parameter->name), std::string(matrix.parameter->name), matrix.layout(),
                  Content::random, matrix.parameter->writes};
  if (index == 0 && (blas.routine.ends_with("sv") || blas.routine == "trsm")) {
    operand.content = Content::small;
    operand.diagonal = diagonal_of(matrix, call["uplo"].as_name() == "CUBLAS_FILL_MODE_UPPER");
  }
  if (matrix.is_pointer_array) {
    std::int64_t entries = 0;
    for (const BlasProblem& problem : blas.problems) {
      operand.pointees.push_back(
          {problem.operands[index].layout(), std::max<std::int64_t>(problem.batch, 0)});
      entries = saturating_sum(entries, operand.pointees.back().count);
    }
    operand.layout = Layout::packed(matrix.element != nullptr ? element_named("uint64") : nullptr, {entries});
  } else if (first.batch != 1) {
    operand.layout.dimensions.push_back(first.batch);
    operand.layout.strides.push_back(matrix.batch_stride);
  }
  return operand;
}

// Scalars that device pointer mode has moved out of reach.
Operand device_scalar(const Node& call, const api::Parameter& parameter) {
  const std::int64_t count =
      parameter.role == api::Role::array ? call["group_count"].as_integer() : parameter.fixed_count;
  // A first element of -1 makes `param` a full rotation.
  return {std::string(parameter.name),
          std::string(parameter.name),
          Layout::packed(blas_element(call, parameter), {count}),
          Content::listed,
          parameter.writes,
          parameter.name == "param" ? std::vector{-1.0, 0.5, 0.5, -0.5, 0.5} : std::vector{0.5}};
}

}  // namespace

std::vector<Operand> blas_operands(const Node& call) {
  const auto blas = blas_call(call);
  if (!blas || blas->problems.empty()) return {};
  std::vector<Operand> operands;
  for (std::size_t index = 0; index < blas->problems.front().operands.size(); ++index)
    operands.push_back(to_operand(call, *blas, index));
  for (const api::Parameter& parameter : api::find_function(call.type())->parameters) {
    if (parameter.role == api::Role::scalar || parameter.role == api::Role::array)
      operands.push_back(device_scalar(call, parameter));
  }
  return operands;
}

}  // namespace cutape::problem
