// The vendor's libraries, loaded by the worker, and calls to any of their functions by name.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "schema/api/api.hpp"

namespace cutape::replay {

// A path for each library, or empty where none was found.
struct LibraryPaths {
  std::string cudnn;
  std::string cublas;
  std::string cublas_lt;

  bool operator==(const LibraryPaths&) const = default;
};

// Arguments in the slots that schema/api/api.hpp describes.
using Slots = std::array<std::uint64_t, api::slot_count>;

class Libraries {
 public:
  explicit Libraries(LibraryPaths paths) : paths_(std::move(paths)) {}

  // A library is loaded when first used. These methods throw CannotRun if the library or the function is
  // missing.
  std::string version(api::Library library);
  std::uint64_t invoke(const api::Function& function, const Slots& slots);

  // For a function whose arguments are all integers and pointers. Returns its status.
  template <class... Arguments>
  std::int32_t call(const std::string& name, Arguments... arguments) {
    const api::Function& function = find(name);
    Slots slots{};
    std::size_t index = 0;
    ((slots.at(function.parameters[index++].slot) = to_word(arguments)), ...);
    return static_cast<std::int32_t>(invoke(function, slots));
  }

  std::string status_name(api::Library library, std::int32_t status);
  // cuDNN's reason for its last failure. Empty for cuBLAS and cuBLASLt, which keep no such text.
  std::string last_error(api::Library library);

  // The parts of a library that have been loaded from another folder than its own. cuDNN asks first for a
  // part by its whole version, a name that a wheel lacks, so one that it finds under that name is of its
  // release.
  std::vector<std::string> foreign_parts(api::Library library);

  static const api::Function& find(std::string_view name);

 private:
  template <class T>
  static std::uint64_t to_word(T value) {
    if constexpr (std::is_pointer_v<T>)
      return reinterpret_cast<std::uint64_t>(value);
    else
      return static_cast<std::uint64_t>(value);
  }

  void* handle(api::Library library);

  LibraryPaths paths_;
  std::map<api::Library, void*> handles_;
  std::map<const api::Function*, void*> functions_;
};

}  // namespace cutape::replay
