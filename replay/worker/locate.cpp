#include "replay/worker/locate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "schema/installed/command_output.hpp"
#include "schema/installed/elf_file.hpp"
#include "schema/journal/environment.hpp"
#include "schema/journal/location.hpp"
#include "schema/model/error.hpp"
#include "schema/text/strings.hpp"

namespace cutape::replay {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> children(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

// The folders under a root that may hold libraries.
void add_folders(std::vector<fs::path>& folders, const fs::path& root) {
  if (root.empty()) return;
  for (const char* inside : {"", "lib", "lib64", "targets/x86_64-linux/lib", "torch/lib"})
    folders.push_back(fs::absolute(root / inside));
  for (const fs::path& wheel : children(root.filename() == "nvidia" ? root : root / "nvidia", ""))
    folders.push_back(fs::absolute(wheel / "lib"));
  for (const fs::path& python : children(root / "lib", "python3"))
    add_folders(folders, python / "site-packages");
}

// The package folders of the python3 on the path. -I keeps Python from importing anything in the current
// folder.
std::vector<std::string> python_packages() {
  return split(installed::output_of("python3 -I -c 'import site; print(*site.getsitepackages(), "
                                    "site.getusersitepackages(), sep=chr(10))' 2>/dev/null"),
               '\n');
}

// Files named as the loader would ask for them: STEM.so.MAJOR.
std::vector<installed::LibraryFile> copies_in(const std::vector<fs::path>& folders, std::string_view stem) {
  std::vector<installed::LibraryFile> copies;
  for (const fs::path& folder : folders) {
    const std::string prefix = std::string(stem) + ".so.";
    for (const fs::path& file : children(folder, prefix)) {
      const std::string name = file.filename().string();
      std::error_code error;
      const fs::path real = fs::canonical(file, error);
      if (!error && name.find('.', prefix.size()) == std::string::npos)
        copies.push_back(
            {name, real, file.lexically_normal(), installed::ElfFile(real).build_id(), "", "", 0});
    }
  }
  return copies;
}

}  // namespace

std::map<std::string, std::string> settings_of(const store::Process& process) {
  std::map<std::string, std::string> settings = process.environment;
  std::erase_if(settings, [](const auto& setting) { return !journal::changes_results(setting.first); });
  return settings;
}

Locator::Locator(const std::string& chosen) {
  add_folders(chosen_, chosen);
  const auto holds = [&](std::string_view stem) { return !copies_in(chosen_, stem).empty(); };
  if (!chosen.empty() && !holds("libcudnn") && !holds("libcublas") && !holds("libcublasLt")) {
    throw BadInput(
        fs::is_directory(chosen)
            ? fmt::format("--libs {} holds no libcudnn.so.N, libcublas.so.N or libcublasLt.so.N", chosen)
            : fmt::format("--libs {} is not a folder", chosen));
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    add_folders(others_, journal::environment(variable));
  for (const std::string& packages : python_packages()) add_folders(others_, packages);
  // The environment that cutape was installed into, which need not be active.
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  for (const fs::path& python : children(prefix / "lib", "python3"))
    add_folders(others_, python / "site-packages");
  for (const std::string& folder : split(journal::environment("LD_LIBRARY_PATH"), ':')) {
    if (!folder.empty()) others_.push_back(fs::absolute(folder));
  }
  for (const char* variable : {"CUDNN_PATH", "CUDA_HOME", "CUDA_PATH"})
    add_folders(others_, journal::environment(variable));
  for (const fs::path& toolkit : children("/usr/local", "cuda")) add_folders(others_, toolkit);
  // What tools/build.sh fetches, when this is the cutape of a checkout.
  add_folders(others_, prefix.parent_path() / ".deps" / "cuda");
  others_.insert(others_.end(), {"/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/lib", "/usr/lib"});
}

// Prefers the very file that the job had, then a copy of its version, then of its major version, then the
// first copy.
std::string Locator::choose(std::string_view stem, const installed::LibraryFile* recorded) const {
  std::vector<installed::LibraryFile> copies = copies_in(chosen_, stem);
  if (copies.empty()) copies = copies_in(others_, stem);
  if (copies.empty()) return {};
  if (recorded == nullptr) return copies.front().loaded_as;
  const auto same = std::ranges::find(copies, recorded->build_id, &installed::LibraryFile::build_id);
  if (same != copies.end() && !recorded->build_id.empty()) return same->loaded_as;
  installed::complete_versions(copies);
  return std::ranges::max_element(copies, {},
                                  [&](const installed::LibraryFile& copy) {
                                    return std::pair(
                                        !copy.version.empty() && copy.version == recorded->version,
                                        copy.major() == recorded->major());
                                  })
      ->loaded_as;
}

bool Locator::is_chosen(const fs::path& library) const {
  std::error_code error;
  return std::ranges::any_of(
      chosen_, [&](const fs::path& folder) { return fs::equivalent(folder, library.parent_path(), error); });
}

WorkerSetup Locator::setup_for(const store::Process& process, int library) const {
  // If the job loaded two major versions of a library, prefer the one that the call went to.
  const auto recorded = [&](std::string_view prefix) {
    const installed::LibraryFile* called = process.library(library);
    return called != nullptr && called->name.starts_with(prefix) ? called : process.library(prefix);
  };
  WorkerSetup setup;
  setup.paths.cudnn = choose("libcudnn", recorded("libcudnn.so"));
  const installed::LibraryFile* blas = recorded("libcublas");
  const bool through_lt = blas != nullptr && blas->name.starts_with("libcublasLt");
  // cuBLAS and cuBLASLt are one release, so take the second of them from the folder of the first.
  std::string& first = through_lt ? setup.paths.cublas_lt : setup.paths.cublas;
  first = choose(through_lt ? "libcublasLt" : "libcublas", blas);
  if (!first.empty()) {
    const fs::path other = fs::path(first).replace_filename((through_lt ? "libcublas.so" : "libcublasLt.so") +
                                                            fs::path(first).extension().string());
    (through_lt ? setup.paths.cublas : setup.paths.cublas_lt) =
        fs::exists(other) ? other.string() : other.filename().string();
  }

  // When cuDNN loads its parts, the search path beats cuDNN's own folder, so put that folder on the path.
  std::string search;
  for (const std::string& path : {setup.paths.cudnn, first}) {
    if (!path.empty()) search += fs::path(path).parent_path().string() + ":";
  }
  search += journal::environment("LD_LIBRARY_PATH");
  if (!search.empty())
    setup.variables["LD_LIBRARY_PATH"] = search.substr(0, search.find_last_not_of(':') + 1);
  setup.variables.merge(settings_of(process));
  return setup;
}

}  // namespace cutape::replay
