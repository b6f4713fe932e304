// A file that appears only once it is whole, and never in place of another.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

namespace cutape::files {

// Throws BadInput if the path exists, or its folder cannot be written to.
void require_free(const std::filesystem::path& path);

// Every failure throws BadInput, naming the cause.
class NewFile {
 public:
  explicit NewFile(std::filesystem::path path);
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  void write(std::string_view bytes);
  void finish();

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace cutape::files
