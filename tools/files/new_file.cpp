#include "tools/files/new_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "schema/model/error.hpp"

namespace cutape::files {

void require_free(const std::filesystem::path& path) {
  if (path.empty()) throw BadInput("the name of the file to write is empty");
  std::error_code error;
  if (std::filesystem::exists(std::filesystem::symlink_status(path, error)))
    throw BadInput(fmt::format("{} exists; choose another name, or remove it", path.string()));
  if (access((path.parent_path() / ".").c_str(), W_OK | X_OK) != 0)
    throw BadInput(fmt::format("cannot write {}: {}", path.string(),
                               errno == ENOENT ? "its folder does not exist" : std::strerror(errno)));
}

NewFile::NewFile(std::filesystem::path path)
    : path_(std::move(path)), draft_(path_.parent_path() / fmt::format(".cutape-{}.part", getpid())) {
  require_free(path_);
  file_.reset(std::fopen(draft_.c_str(), "wbe"));
  if (!file_) fail();
}

NewFile::~NewFile() {
  unlink(draft_.c_str());
}

void NewFile::fail() const {
  throw BadInput(fmt::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
}

void NewFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) fail();
}

void NewFile::finish() {
  if (std::fclose(file_.release()) != 0 || std::rename(draft_.c_str(), path_.c_str()) != 0) fail();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  NewFile file(path);
  file.write(bytes);
  file.finish();
}

NewFolder::NewFolder(const std::filesystem::path& path)
    : path_(path.has_filename() ? path : path.parent_path()) {
  std::error_code error;
  const bool is_there =
      std::filesystem::is_directory(path_, error) && std::filesystem::is_empty(path_, error);
  if (!is_there) require_free(path_);
  draft_ = (is_there ? path_ : path_.parent_path()) / fmt::format(".cutape-{}.folder", getpid());
  if (!std::filesystem::create_directory(draft_, error))
    throw BadInput(fmt::format("cannot write {}: {}", path_.string(), error.message()));
}

NewFolder::~NewFolder() {
  std::error_code error;
  std::filesystem::remove_all(draft_, error);
}

void NewFolder::finish() {
  if (draft_.parent_path() != path_) return std::filesystem::rename(draft_, path_);
  // A shell may be standing in that folder, so it stays.
  const std::vector<std::filesystem::path> files(std::filesystem::directory_iterator(draft_), {});
  for (const std::filesystem::path& file : files) std::filesystem::rename(file, path_ / file.filename());
}

}  // namespace cutape::files
