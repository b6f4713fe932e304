#include "tools/diagnose/slowness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/problem/product.hpp"
#include "schema/text/quantities.hpp"

namespace cutape::diagnose {

std::optional<Slowness> slowness_of(const problem::Problem& problem, const store::Process& process) {
  // About a millisecond on an H100 without its tensor cores. A thin product waits for memory in any case.
  constexpr double large = 5e10;
  constexpr std::int64_t thin = 256;
  constexpr int ampere = 8;
  if (problem.purpose != problem::Purpose::run || process.gpus.empty() || process.gpus.front().major < ampere)
    return std::nullopt;
  const std::optional<problem::Product> product = problem::Product::of(problem);
  if (!product || std::min({product->m, product->n, product->k}) < thin ||
      problem::operations_in(problem) < large)
    return std::nullopt;
  const std::string_view type = product->element->name;
  using Factors = problem::MathMode::Factors;
  const bool is_fp32 = type == "fp32" && problem.math.emulation == problem::MathMode::Emulation::none;
  const std::string forced = process.variable("NVIDIA_TF32_OVERRIDE");
  if (is_fp32 && forced == "0" &&
      (problem.math.factors == Factors::as_stored || problem.math.factors == Factors::tf32))
    return Slowness{Slowness::Remedy::tf32,
                    "is kept off the tensor cores, since it is in fp32 and NVIDIA_TF32_OVERRIDE is 0",
                    "if 3 digits are enough for its factors, unset that variable and allow TF32"};
  if (is_fp32 && forced != "1" && problem.math.factors == Factors::as_stored)
    return Slowness{Slowness::Remedy::tf32,
                    "is kept off the tensor cores, since it is in fp32 and TF32 is not allowed",
                    "if 3 digits are enough for its factors, allow TF32 (in PyTorch, "
                    "torch.set_float32_matmul_precision('high'))"};
  const auto odd = std::ranges::find_if(product->leading_dimensions,
                                        [](std::int64_t size) { return size % row_multiple != 0; });
  if ((type != "fp16" && type != "bf16") || odd == product->leading_dimensions.end()) return std::nullopt;
  return Slowness{Slowness::Remedy::padding,
                  fmt::format("is kept off the fast tensor-core kernels, since rows of {} elements are not a "
                              "multiple of 16 bytes",
                              count_text(*odd)),
                  fmt::format("pad {} to a multiple of {}", count_text(*odd), row_multiple)};
}

}  // namespace cutape::diagnose
