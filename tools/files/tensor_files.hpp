// Writes tensors for NumPy and PyTorch, in row-major order and a little at a time.
#pragma once

#include <filesystem>
#include <vector>

#include "replay/algebra/source.hpp"

namespace cutape::files {

struct NamedTensor {
  std::string name;  // fit for a file's name
  algebra::View view;
};

// NAME.npy for each, in a folder that is made if need be. A type that NumPy lacks becomes float32. Returns
// the paths.
std::vector<std::string> write_npy_folder(const std::filesystem::path& folder,
                                          const std::vector<NamedTensor>& tensors);

// A complex or vector type gains a last axis, and one narrower than a byte becomes float32.
void write_safetensors(const std::filesystem::path& path, const std::vector<NamedTensor>& tensors);

}  // namespace cutape::files
