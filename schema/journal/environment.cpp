#include "schema/journal/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace cutape::journal {
namespace {

constexpr auto allowed_prefixes = std::to_array<std::string_view>(
    {"CUDA_", "CUDNN_", "CUBLAS_", "CUBLASLT_", "TORCH_CUDNN_", "TF_CUDNN_", "XLA_PYTHON_CLIENT_"});

constexpr auto allowed_names = std::to_array<std::string_view>(
    {"LD_LIBRARY_PATH", "LD_PRELOAD", "CONDA_PREFIX", "VIRTUAL_ENV", "NVIDIA_VISIBLE_DEVICES",
     "NVIDIA_TF32_OVERRIDE", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF",
     "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "TORCH_BLAS_PREFER_CUBLASLT", "XLA_FLAGS",
     "TF_FORCE_GPU_ALLOW_GROWTH", "TF_DETERMINISTIC_OPS", "RANK", "LOCAL_RANK", "WORLD_SIZE", "SLURM_JOB_ID",
     "SLURM_PROCID"});

constexpr auto secret_words =
    std::to_array<std::string_view>({"KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTH"});

bool is_allowed(std::string_view name) {
  const auto starts_with = [&](std::string_view prefix) { return name.starts_with(prefix); };
  const auto upper = [](char letter) { return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter; };
  const auto holds = [&](std::string_view word) {
    return !std::ranges::search(name, word, {}, upper).empty();
  };
  return std::ranges::count(allowed_names, name) > 0 ||
         (std::ranges::any_of(allowed_prefixes, starts_with) && std::ranges::none_of(secret_words, holds));
}

}  // namespace

std::map<std::string, std::string> allowed_environment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos && is_allowed(text.substr(0, equals)))
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

}  // namespace cutape::journal
