#include "replay/execute/libraries.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <link.h>

#include <bit>
#include <filesystem>
#include <utility>

#include "replay/execute/warnings.hpp"
#include "schema/model/error.hpp"
#include "schema/text/quantities.hpp"

namespace cutape::replay {
namespace {

// Under the System V convention, a call with every register and the longest stack filled suits any function.
// An exception from the library must end the worker, as it ends a C program, and not pass for a bug of ours.
template <std::size_t... Integer, std::size_t... Real, std::size_t... Stack>
std::uint64_t call_with(void* function, const Slots& slots, std::index_sequence<Integer...> /*integers*/,
                        std::index_sequence<Real...> /*reals*/,
                        std::index_sequence<Stack...> /*stack*/) noexcept {
  return reinterpret_cast<std::uint64_t (*)(...)>(function)(
      slots[Integer]..., std::bit_cast<double>(slots[api::first_real_slot + Real])...,
      slots[api::first_stack_slot + Stack]...);
}

}  // namespace

const api::Function& Libraries::find(std::string_view name) {
  const api::Function* function = api::find_function(name);
  if (function == nullptr)
    throw CannotRun(fmt::format("this cutape was built with headers that lack {}", name));
  return *function;
}

void* Libraries::handle(api::Library library) {
  if (const auto known = handles_.find(library); known != handles_.end()) return known->second;
  // Load the chosen cuBLASLt before cuBLAS, so that the search path cannot give cuBLAS another copy.
  if (library == api::Library::cublas && !paths_.cublas_lt.empty()) handle(api::Library::cublas_lt);
  const std::string& path = library == api::Library::cudnn    ? paths_.cudnn
                            : library == api::Library::cublas ? paths_.cublas
                                                              : paths_.cublas_lt;
  if (path.empty())
    throw CannotRun(fmt::format("no {}.so was found on this machine; name its folder with --libs",
                                api::file_stem(library)));
  void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (loaded == nullptr) throw CannotRun(fmt::format("cannot load {}", dlerror()));
  if (library == api::Library::cudnn) warnings::listen(loaded);
  return handles_[library] = loaded;
}

std::uint64_t Libraries::invoke(const api::Function& function, const Slots& slots) {
  void*& address = functions_[&function];
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): a function's name ends in a NUL.
  if (address == nullptr) address = dlsym(handle(function.library), function.name.data());
  if (address == nullptr)
    throw CannotRun(fmt::format("the {} here has no {}", api::file_stem(function.library), function.name));
  warnings::take();
  return call_with(address, slots, std::make_index_sequence<api::first_real_slot>(),
                   std::make_index_sequence<8>(),
                   std::make_index_sequence<api::slot_count - api::first_stack_slot>());
}

std::string Libraries::version(api::Library library) {
  handle(library);
  return version_text(
      invoke(find(library == api::Library::cudnn ? "cudnnGetVersion" : "cublasLtGetVersion"), {}));
}

std::vector<std::string> Libraries::foreign_parts(api::Library library) {
  namespace fs = std::filesystem;
  std::vector<std::string> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t /*size*/, void* names) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(module->dlpi_name);
        return 0;
      },
      &loaded);
  const fs::path folder = fs::path(library == api::Library::cudnn    ? paths_.cudnn
                                   : library == api::Library::cublas ? paths_.cublas
                                                                     : paths_.cublas_lt)
                              .parent_path();
  const std::string own_ending = ".so." + version(library);
  std::erase_if(loaded, [&](const fs::path& part) {
    std::error_code error;
    return !part.filename().string().starts_with(library == api::Library::cudnn ? "libcudnn" : "libcublas") ||
           part.string().ends_with(own_ending) || fs::equivalent(part, folder / part.filename(), error);
  });
  return loaded;
}

std::string Libraries::status_name(api::Library library, std::int32_t status) {
  return api::status_name(library, library == api::Library::cudnn ? std::stoi(version(library)) : 0, status);
}

std::string Libraries::last_error(api::Library library) {
  std::string warned = warnings::take();
  if (library != api::Library::cudnn || dlsym(handle(library), "cudnnGetLastErrorString") == nullptr)
    return warned;
  std::string text(4096, '\0');
  call("cudnnGetLastErrorString", text.data(), text.size());
  return text.front() != '\0' ? text.substr(0, text.find('\0')) : warned;
}

}  // namespace cutape::replay
