// Handles and descriptors with nothing in them. The shim tells them apart by address, so they have one.
#pragma once

#include <cstdint>

namespace cutape::empty {

template <class Handle>
void create(Handle* handle) {
  *handle = reinterpret_cast<Handle>(new std::uint64_t());
}

inline void destroy(void* handle) {
  delete static_cast<std::uint64_t*>(handle);
}

}  // namespace cutape::empty
