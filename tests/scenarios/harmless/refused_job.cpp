// Makes calls that the real libraries refuse cleanly, and prints what they say. The argument names which.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>

namespace {

constexpr std::size_t page = 4096;

void say(int status) {
  std::printf("%d\n", status);
}

// The first byte that cannot be read, after a page that can.
char* edge() {
  auto* pages =
      static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + page, page, PROT_NONE);
  return pages + page;
}

void pass_wild(void* wild) {
  auto* const reals = static_cast<float*>(wild);
  auto* const integers = static_cast<int*>(wild);
  say(cublasSgemm(nullptr, CUBLAS_OP_N, CUBLAS_OP_N, 4, 4, 4, reals, reals, 4, reals, 4, reals, reals, 4));
  say(cublasSrotm(nullptr, 4, reals, 1, reals, 1, reals));
  say(cublasSetStream(nullptr, static_cast<cudaStream_t>(wild)));
  say(cublasGetPointerMode(nullptr, static_cast<cublasPointerMode_t*>(wild)));
  say(cudnnSetTensorNdDescriptor(nullptr, CUDNN_DATA_FLOAT, 4, integers, integers));
  say(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, wild));
  say(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 4,
                               wild));
  say(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 4, wild));
  say(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, 99,
                               wild));
  say(cudnnAddTensor(nullptr, wild, nullptr, wild, wild, nullptr, wild));
  say(cublasLtMatmulDescSetAttribute(nullptr, CUBLASLT_MATMUL_DESC_TRANSA, wild, 4));
  say(cublasLtMatmul(nullptr, nullptr, wild, wild, nullptr, wild, nullptr, wild, wild, nullptr, wild, nullptr,
                     nullptr, wild, 0, static_cast<cudaStream_t>(wild)));
}

void wild_pointers() {
  for (const std::uintptr_t address : {0x8UL, 0x7000dead0000UL, 0xdeadbeefdeadbeefUL, ~0UL - 1})
    pass_wild(reinterpret_cast<void*>(address));
  pass_wild(edge());
  pass_wild(edge() - 2);
  auto* const last_two = reinterpret_cast<std::int64_t*>(edge()) - 2;
  for (const std::int64_t count : {std::int64_t{-1}, std::int64_t{1'000'000'000}, INT64_MAX, INT64_MIN})
    say(cudnnBackendSetAttribute(nullptr, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, count, last_two));
}

void print_last_error(std::size_t room = 4096) {
  std::string text(4096, '#');
  cudnnGetLastErrorString(text.data(), room);
  std::printf("[%.300s]\n", text.c_str());
}

void last_error() {
  cudnnTensorDescriptor_t tensor = nullptr;
  cudnnCreateTensorDescriptor(&tensor);
  const auto set = [&](int batch) {
    say(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, 1, 1, 1));
  };
  const auto fail_otherwise = [] { say(cudnnBackendFinalize(nullptr)); };
  print_last_error();
  set(-1);
  print_last_error();
  print_last_error();  // reading cleared it
  set(-1);
  set(2);  // a success in between
  print_last_error();
  set(-1);
  fail_otherwise();  // two failures before one reading
  print_last_error();
  print_last_error();
  for (const std::size_t room : {10, 1, 0}) {
    set(-1);
    print_last_error(room);
    print_last_error();
  }
  set(-1);
  std::thread([] { print_last_error(); }).join();
  print_last_error();
  std::thread(fail_otherwise).join();
  print_last_error();
  std::thread([] { print_last_error(); }).join();
}

}  // namespace

int main(int /*count*/, char** arguments) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  (std::string(arguments[1]) == "wild-pointers" ? wild_pointers : last_error)();
}
