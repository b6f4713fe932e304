// The names of NVIDIA's releases, and of the wheels that hold them.
#pragma once

#include <optional>

#include "schema/store/trace.hpp"

namespace cutape::releases {

// A library's wheels for one major version of CUDA.
struct Series {
  [[nodiscard]] std::string package() const;
  // Whether this version of the package is a final release for the series' CUDA.
  [[nodiscard]] bool has(const std::string& version) const;

  std::string library;  // "cudnn" or "cublas"
  int cuda = 0;
};

// What a user writes: "cudnn==9.24".
struct Wish {
  // Nothing for a folder's name. Throws BadInput for a malformed release.
  static std::optional<Wish> parse(const std::string& text);

  [[nodiscard]] bool is_latest() const { return version == "latest"; }
  // A release of cuBLAS has the major version of its CUDA.
  [[nodiscard]] Series series(int cuda) const;

  std::string library;
  std::string version;
};

// Whether `version` is `start`, or goes on from it after a dot.
bool starts_with_version(std::string_view version, std::string_view start);
// "9.24.1" of "9.24.1.1": what the library says of itself.
std::string without_build(const std::string& version);

// The major version of CUDA that the job ran on; 0 if the trace does not say.
int cuda_of(const store::Trace& trace);
// Likewise for the libraries of this machine, or else the newest that cutape knows.
int cuda_here();

}  // namespace cutape::releases
