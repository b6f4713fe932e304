#include "tools/releases/release.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "replay/worker/locate.hpp"
#include "schema/model/error.hpp"
#include "schema/text/strings.hpp"

namespace cutape::releases {
namespace {

constexpr int oldest_cuda = 11;
constexpr int newest_cuda = 13;

int major_of(const std::string& text) {
  const long number = std::strtol(text.c_str(), nullptr, 10);
  return number >= oldest_cuda && number < 100 ? static_cast<int>(number) : 0;
}

bool is_version(const std::string& text) {
  const auto is_number = [](const std::string& part) {
    return !part.empty() && part.find_first_not_of("0123456789") == std::string::npos;
  };
  return !text.empty() && !text.ends_with('.') && std::ranges::all_of(split(text, '.'), is_number);
}

}  // namespace

std::string Series::package() const {
  // Since CUDA 13, cuBLAS has one name for all major versions.
  return library == "cublas" && cuda >= 13 ? "nvidia-cublas" : fmt::format("nvidia-{}-cu{}", library, cuda);
}

bool Series::has(const std::string& version) const {
  return is_version(version) && (library != "cublas" || starts_with_version(version, std::to_string(cuda)));
}

std::optional<Wish> Wish::parse(const std::string& text) {
  if (!contains(text, "==") || std::filesystem::is_directory(text)) return std::nullopt;
  Wish wish{lower(text.substr(0, text.find("=="))), lower(after(text, "=="))};
  if ((wish.library != "cudnn" && wish.library != "cublas") ||
      (!wish.is_latest() && !is_version(wish.version)))
    throw BadInput(
        fmt::format("'{}' is no release; write one as cudnn==9.24, cublas==13.4 or cudnn==latest", text));
  return wish;
}

Series Wish::series(int cuda) const {
  const int own = library == "cublas" ? major_of(version) : 0;
  return {library, own != 0 ? own : cuda != 0 ? cuda : cuda_here()};
}

bool starts_with_version(std::string_view version, std::string_view start) {
  return version.starts_with(start) && (version.size() == start.size() || version[start.size()] == '.');
}

std::string without_build(const std::string& version) {
  std::vector<std::string> parts = split(version, '.');
  parts.resize(std::min<std::size_t>(parts.size(), 3));
  return fmt::format("{}", fmt::join(parts, "."));
}

int cuda_of(const store::Trace& trace) {
  for (const store::Process& process : trace.processes()) {
    for (const char* name : {"libcublas", "libcudart"}) {
      const installed::LibraryFile* file = process.library(name);
      if (const int major = file != nullptr ? major_of(after(file->name, ".so.")) : 0) return major;
    }
  }
  return 0;
}

int cuda_here() {
  const std::filesystem::path blas = replay::Locator("").setup_for({}, 0).paths.cublas;
  const int major = major_of(after(blas.filename().string(), ".so."));
  return major != 0 ? major : newest_cuda;
}

}  // namespace cutape::releases
