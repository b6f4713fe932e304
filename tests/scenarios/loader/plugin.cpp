// A library between the job and cuBLAS, as a framework's is. It is linked in several ways.
//
// Each entry returns the number of the copy of cuBLAS that it reached, or 0 if it found none.

#include <dlfcn.h>

#include "tests/fake/minimal/minimal_cublas.hpp"

#ifdef PLUGIN_WEAK
#pragma weak cublasGetVersion_v2
#endif

namespace {

int version = 0;

int call(void* function) {
  version = 0;
  if (function != nullptr) reinterpret_cast<decltype(&cublasGetVersion_v2)>(function)(nullptr, &version);
  return version;
}

}  // namespace

extern "C" {

#ifdef PLUGIN_STUB
int cublasGetVersion_v2(void* /*handle*/, int* number) {
  *number = 7;
  return 0;
}
#endif

#if defined(PLUGIN_WEAK) || defined(PLUGIN_ADDRESS)
int imported() {
  return call(reinterpret_cast<void*>(&cublasGetVersion_v2));
}
#elif !defined(PLUGIN_UNLINKED)
int imported() {
  cublasGetVersion_v2(nullptr, &version);
  return version;
}

// It ends in a jump, so the return address is not this library's.
int jump(void* handle, int* number) {
  return cublasGetVersion_v2(handle, number);
}
#endif

#ifdef PLUGIN_CONSTRUCTOR
// NOLINTNEXTLINE(misc-use-anonymous-namespace): inside extern "C", only static keeps it from being exported.
[[gnu::constructor]] static void call_at_load() {
  imported();
}
#endif

int by_default() {
  return call(dlsym(RTLD_DEFAULT, "cublasGetVersion_v2"));
}

int by_next() {
  return call(dlsym(RTLD_NEXT, "cublasGetVersion_v2"));
}

// Whether a name that is not the vendor's is still looked up relative to this library.
int finds_itself() {
  return (dlsym(RTLD_DEFAULT, "finds_itself") != nullptr ? 1 : 0) +
         (dlsym(RTLD_NEXT, "finds_itself") == nullptr ? 1 : 0);
}

int by_origin() {
  void* library = dlopen("$ORIGIN/../minimal/1302/libcublas.so.13", RTLD_NOW);
  return library != nullptr ? call(dlsym(library, "cublasGetVersion_v2")) : 0;
}
}
