// Another preloaded tool. It adds 10000 to the version that the next library gives.

#include <dlfcn.h>

#include "tests/fake/minimal/minimal_cublas.hpp"

int cublasGetVersion_v2(void* handle, int* version) {
  const auto next = reinterpret_cast<decltype(&cublasGetVersion_v2)>(dlsym(RTLD_NEXT, "cublasGetVersion_v2"));
  const int status = next(handle, version);
  *version += 10000;
  return status;
}
