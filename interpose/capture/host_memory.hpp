// Says whether the job's pointers can be read. The libraries refuse some wild pointers cleanly, so the
// shim must not be the one to fault on them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "interpose/stack/native_stack.hpp"

// glibc's record of where the heap ends, which sbrk(0) returns.
extern "C" void* __curbrk;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)

namespace cutape::capture {

// One per thread.
class HostMemory {
 public:
  HostMemory();

  [[nodiscard]] bool readable(std::uintptr_t address, std::size_t size) const {
    const std::uintptr_t end = address + size;
    if (end < address) return false;
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (address >= here && end <= stack_.high && here >= stack_.low) return true;
    if (address >= heap_start_ &&
        end <= reinterpret_cast<std::uintptr_t>(__atomic_load_n(&__curbrk, __ATOMIC_RELAXED)))
      return true;
    return ask_kernel(address, end);
  }

  [[nodiscard]] const stack::Bounds& stack() const { return stack_; }

 private:
  static bool ask_kernel(std::uintptr_t address, std::uintptr_t end);

  stack::Bounds stack_;
  std::uintptr_t heap_start_;
};

}  // namespace cutape::capture
