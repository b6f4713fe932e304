#include "tools/files/new_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "schema/model/error.hpp"

namespace cutape::files {

void require_free(const std::filesystem::path& path) {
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

}  // namespace cutape::files
