// Turns a cuDNN operation graph into formulas, each tensor's when it is first needed.
#pragma once

#include "replay/formula/lowering.hpp"

namespace cutape::formula {

class Interpreter {
 public:
  explicit Interpreter(Lowering& lowering);

  void define_outputs();

 private:
  using Operation = problem::Operation;

  // graph.cpp
  Expr tensor(std::int64_t uid);
  [[nodiscard]] const Tensor& stored(std::int64_t uid) const;
  [[nodiscard]] Reader reader_of(const problem::GraphTensor& tensor) const;
  [[nodiscard]] Expr given(const problem::GraphTensor& tensor) const;
  [[nodiscard]] Shape shape_of(const Operation& operation, const std::string& role) const;
  [[nodiscard]] const problem::GraphTensor& described(const Operation& operation,
                                                      const std::string& role) const;
  Expr port(const Operation& operation, const std::string& role);
  Expr result(const Operation& operation, const std::string& role);
  [[nodiscard]] Precision precision(const Operation& operation, const std::string& input,
                                    const std::vector<Value>& scalars = {}) const;
  // What the engine may do to a sum that stays on the chip.
  [[nodiscard]] Expr handed_on(const Expr& sum) const;
  Expr matmul(const Operation& operation);
  // [..., rows, summed] by [..., columns, summed], where either may serve several of the batch.
  Expr product(const Expr& left, const Expr& right, const Shape& batch, const Precision& how);
  // Elements past the lengths that a port holds become `filler`.
  Expr cut(const Expr& whole, std::size_t axis_from_end, const Operation& operation, const std::string& role,
           double filler);
  Expr convolution(const Operation& operation, const std::string& role);
  Expr pointwise_result(const Operation& operation);
  Expr reduction(const Operation& operation);
  Expr reshape(const Operation& operation);

  // graph_composites.cpp
  [[nodiscard]] Expr sum(const Expr& terms, const Shape& shape) const;
  [[nodiscard]] static Expr mean(const Expr& terms, const Shape& shape);
  [[nodiscard]] Shape statistics_shape(const Operation& operation, const std::string& mode) const;
  Expr norm_forward(const Operation& operation, const std::string& role);
  Expr norm_backward(const Operation& operation, const std::string& role);
  Expr by_token(const Operation& operation, const std::string& role);
  Expr scores(const Operation& operation);
  Expr attention_forward(const Operation& operation, const std::string& role);
  Expr attention_backward(const Operation& operation, const std::string& role);

  Lowering& lowering_;
  problem::Graph graph_;
  bool is_attention_;
  const Element* half_ =
      nullptr;  // the 16-bit type of its inputs, in which tensor cores get what it computes
  std::map<std::int64_t, Expr> known_;
};

}  // namespace cutape::formula
