#include "tools/diagnose/rounding.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace cutape::diagnose {
namespace {

constexpr const char* for_convolutions = "in PyTorch, set torch.backends.cudnn.allow_tf32 = False";

// Only products of matrices and convolutions reach the tensor cores.
bool multiplies_fp32(const problem::Problem& problem) {
  const auto is_fp32 = [](const Element* element) {
    return element != nullptr && element->component_bits == 32 && !element->is_integer();
  };
  if (const problem::Convolution* convolution = problem.convolution()) return is_fp32(convolution->w.element);
  if (const auto* matmul = problem.as<problem::LtMatmul>()) return is_fp32(matmul->a.element);
  const auto* blas = problem.as<problem::BlasCall>();
  return blas != nullptr && blas->routine == "gemm" && !blas->problems.empty() &&
         !blas->problems.front().operands.empty() && is_fp32(blas->problems.front().operands.front().element);
}

std::optional<Rounding> by_engine(const problem::Problem& problem, const Questions& questions) {
  const std::vector<std::string> notes =
      questions.numerical_notes(problem).value_or(std::vector<std::string>{});
  for (const auto& [note, format] : {std::pair("DOWN_CONVERT_INPUTS", "fp16"), {"TENSOR_CORE", "TF32"}}) {
    if (std::ranges::count(notes, note) > 0)
      return Rounding{format, fmt::format("{} has the numerical note {}", problem.candidate.text(), note),
                      for_convolutions};
  }
  return std::nullopt;
}

std::optional<Rounding> by_arguments(const problem::Problem& problem) {
  const problem::MathMode& math = problem.math;
  // A deprecated `algo` may allow rounding, but nothing shows that cuBLAS still takes that liberty.
  if (math.factor_format() == nullptr || math.is_algorithms_liberty) return std::nullopt;
  const std::string format = math.factors == problem::MathMode::Factors::tf32 ? "TF32" : math.factor_format();
  if (problem.convolution() != nullptr)
    return Rounding{format, "its math type is " + (math.setting.empty() ? "the default" : math.setting),
                    "set the math type CUDNN_FMA_MATH"};
  return Rounding{format,
                  math.setting.empty() ? "its compute type allows that" : "its math mode is " + math.setting,
                  "in PyTorch, call torch.set_float32_matmul_precision('highest'); in JAX, set "
                  "jax_default_matmul_precision to 'highest'"};
}

}  // namespace

std::string Rounding::text() const {
  return fmt::format("fp32 factors may be rounded to {}, which keeps about {} digits: {}", format,
                     format == "bf16" ? 2 : 3, cause);
}

std::optional<Rounding> rounding_of(const problem::Problem& problem, const Questions& questions,
                                    const store::Process& process) {
  if (problem.purpose != problem::Purpose::run || !multiplies_fp32(problem)) return std::nullopt;
  const std::string forced = process.variable("NVIDIA_TF32_OVERRIDE");
  auto rounding = problem.graph() != nullptr ? by_engine(problem, questions) : by_arguments(problem);
  if (!rounding && forced == "1" && problem.convolution() == nullptr)
    rounding = Rounding{"TF32", "NVIDIA_TF32_OVERRIDE is 1", "unset that variable"};
  constexpr int ampere = 8;
  const bool has_tf32 = forced != "0" && (process.gpus.empty() || process.gpus.front().major >= ampere);
  return rounding && rounding->format == "TF32" && !has_tf32 ? std::nullopt : rounding;
}

std::string rounding_text(const store::Trace& trace, const store::Outcome& outcome) {
  Problems problems(trace);
  const auto rounding = rounding_of(problems.of(outcome.call), Questions(problems, trace.outcomes()),
                                    trace.process(outcome.process));
  return rounding ? rounding->text() : "";
}

}  // namespace cutape::diagnose
