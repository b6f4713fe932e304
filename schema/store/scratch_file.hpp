// An empty file that only this user can read, and that is removed again.
#pragma once

#include <filesystem>

namespace cutape::store {

class ScratchFile {
 public:
  // Throws BadInput, naming the folder and the cause.
  explicit ScratchFile(const std::filesystem::path& folder = std::filesystem::temp_directory_path());
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace cutape::store
