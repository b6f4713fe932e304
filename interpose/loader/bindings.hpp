// Connects each stub to the vendor function that the caller would have reached without the shim.
//
// An export's binding is resolved on its first call and again after a library is unloaded. A thunk's is
// fixed when it is handed out.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "interpose/loader/layout.h"
#include "interpose/loader/modules.hpp"
#include "schema/api/api.hpp"

namespace cutape::loader {

struct Target {
  void* real;
  const api::Function* function;
  const Module* library;  // null if the call is to be forwarded unrecorded
  bool inner;             // the caller is one of the vendor's libraries
};

struct alignas(CUTAPE_BINDING_BYTES) Binding {
  std::atomic<void*> real;  // stored last
  std::atomic<const api::Function*> function;
  std::atomic<const Module*> library;
  std::atomic<bool> sub_library;  // an export under the soname of one of cuDNN's parts
};
static_assert(sizeof(Binding) == CUTAPE_BINDING_BYTES);

// Pages that calls have come from since the loaded modules last changed, each with whose code it is.
// A miss is how the shim notices a library that was loaded with no dlsym to follow.
class KnownCallers {
 public:
  enum class Owner : std::uint8_t { unknown, job, vendor };

  [[nodiscard]] Owner find(std::uintptr_t address) const {
    const std::uintptr_t entry = pages_[slot(address)].load(std::memory_order_relaxed);
    return (entry ^ address) >> page_bits == 0 ? static_cast<Owner>(entry & 3) : Owner::unknown;
  }
  void add(std::uintptr_t address, Owner owner) {
    pages_[slot(address)].store(address >> page_bits << page_bits | static_cast<std::uintptr_t>(owner),
                                std::memory_order_relaxed);
  }
  void clear() {
    for (auto& page : pages_) page.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr int page_bits = 12;
  static std::size_t slot(std::uintptr_t address) {
    return ((address >> page_bits) * 0x9e3779b97f4a7c15U) >> 53;
  }

  std::array<std::atomic<std::uintptr_t>, 2048> pages_{};
};
extern constinit KnownCallers known_callers;

// Fills `target` without a lock, if the binding and the caller are both known.
inline bool resolve_quickly(const Binding& binding, std::uintptr_t caller, Target& target) {
  const KnownCallers::Owner owner = known_callers.find(caller);
  target = {binding.real.load(std::memory_order_acquire), binding.function.load(std::memory_order_relaxed),
            binding.library.load(std::memory_order_relaxed), owner == KnownCallers::Owner::vendor};
  // cuDNN's parts call one another's public functions. That is its own business, not a second call.
  if (target.inner && binding.sub_library.load(std::memory_order_relaxed)) target.library = nullptr;
  return target.real != nullptr && owner != KnownCallers::Owner::unknown;
}

// If no loaded library has the function, this ends the process as the loader would have.
Target resolve(Binding& binding, std::uintptr_t caller);

// A stub that records calls to `real`; `real` itself when it is not the vendor's or no stub is left.
void* thunk_for(const api::Function& function, void* real, const Modules& modules);

// The function behind one of our stubs, or null.
void* real_behind(const void* stub);

// Whether `address` is one of the shim's exports.
bool is_export(const void* address);

// Brings bindings up to date with what is loaded, and returns that.
std::shared_ptr<const Modules> synchronize();

// Called from `synchronize` when the loaded modules have changed.
extern std::atomic<void (*)()> on_modules_changed;

}  // namespace cutape::loader
