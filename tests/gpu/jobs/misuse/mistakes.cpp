// Mistakes that direct callers of the libraries make. The argument names one.

#include <chrono>
#include <cmath>
#include <thread>

#include "direct.hpp"

namespace {

// Packed matrices are cast to arrays of pointers, so the product's own kernel follows wild addresses.
bool data_as_pointer_array() {
  cublasHandle_t handle = new_blas();
  constexpr int n = 40;
  constexpr int batch = 6;
  const auto matrices = [](float value) { return reinterpret_cast<float**>(filled(batch * n * n, value)); };
  float** a = matrices(1);
  float** b = matrices(1);
  float** c = matrices(0.5);
  for (int step = 0; step < 2; ++step) {
    check(cublasSgemmBatched(handle, plain, transposed, n, n, n, &one, a, n, b, n, &zero, c, n, batch));
    cudaStreamSynchronize(nullptr);
  }
  return true;
}

bool destroyed_stream() {
  cublasHandle_t handle = new_blas();
  constexpr int n = 80;
  const float* a = filled(n * n, one);
  float* c = filled(n * n, zero);
  cudaStream_t stream = new_stream();
  check(cublasSetStream(handle, stream));
  check(cublasSgemm(handle, plain, plain, n, n, n, &one, a, n, a, n, &zero, c, n));
  fetch(c);
  check(cudaStreamDestroy(stream));
  check(cublasSgemm(handle, plain, plain, n, n, n, &one, a, n, a, n, &zero, c, n));  // on the dead stream
  return fetch(c) == n;
}

// The search writes into y, and the convolution then adds to those leftovers.
bool find_overwrites_output() {
  const Convolution layer(2, 6, 6, 12, 1);
  constexpr std::size_t bytes = 8 << 20;
  char* scratch = filled(bytes, '\0');
  cudnnConvolutionFwdAlgoPerf_t best{};
  int found = 0;
  check(cudnnFindConvolutionForwardAlgorithmEx(layer.handle, layer.input, layer.x, layer.weights, layer.w,
                                               layer.settings, layer.output, layer.y, 1, &found, &best,
                                               scratch, bytes));
  layer.run(best.algo, scratch, bytes, 1);
  return fetch(layer.y) == 6;
}

// The compute type has alpha read as a half, and the low half of a float's 1 is 0.
bool float_alpha_half_compute() {
  constexpr int n = 96;
  const __half* a = filled(n * n, __half(one));
  __half* c = filled(n * n, __half(one));
  check(cublasGemmEx(new_blas(), plain, plain, n, n, n, &one, a, CUDA_R_16F, n, a, CUDA_R_16F, n, &zero, c,
                     CUDA_R_16F, n, CUBLAS_COMPUTE_16F, CUBLAS_GEMM_DEFAULT));
  return fetch(c) == n;
}

// Hopper multiplies FP8 only with A transposed and B not.
bool fp8_nn_layout() {
  cublasLtHandle_t handle = nullptr;
  cublasLtMatrixLayout_t in = nullptr;
  cublasLtMatrixLayout_t out = nullptr;
  cublasLtMatmulPreference_t wanted = nullptr;
  check(cublasLtCreate(&handle));
  check(cublasLtMatrixLayoutCreate(&in, CUDA_R_8F_E4M3, 256, 256, 256));
  check(cublasLtMatrixLayoutCreate(&out, CUDA_R_16BF, 256, 256, 256));
  check(cublasLtMatmulPreferenceCreate(&wanted));
  constexpr std::size_t room = 32 << 20;
  check(cublasLtMatmulPreferenceSetAttribute(wanted, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room,
                                             sizeof room));
  int found = 0;
  for (const cublasOperation_t side : {transposed, plain}) {
    cublasLtMatmulDesc_t product = nullptr;
    check(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    check(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &side, sizeof side));
    cublasLtMatmulHeuristicResult_t best{};
    check(cublasLtMatmulAlgoGetHeuristic(handle, product, in, in, out, out, wanted, 1, &best, &found));
  }
  return found > 0;
}

// The handle is made in a private context, and cudaSetDevice then makes the primary context current.
bool handle_of_other_context() {
  CUcontext own = nullptr;
  check(cuInit(0));
  check(cuCtxCreate(&own, nullptr, 0, 0));
  cublasHandle_t handle = new_blas();
  // A long sum needs the handle's own workspace.
  constexpr int n = 32;
  constexpr int k = 65536;
  for (int round = 0; round < 2; ++round) {
    const float* a = filled(n * k, one);
    float* c = filled(n * n, zero);
    check(cublasSgemm(handle, transposed, plain, n, n, k, &one, a, k, a, k, &zero, c, n));
    fetch(c);
    check(cudaSetDevice(0));
  }
  return true;
}

// A second thread resets the handle's stream, so the first thread's convolution runs on a busy stream.
bool handle_shared_by_threads() {
  const Convolution layer(2, 8, 8, 16, 1);
  cudaStream_t mine = new_stream();
  cudaStream_t theirs = new_stream();
  layer.run();
  check(cudaMemset(layer.y, 0, 64));
  check(cudaDeviceSynchronize());
  check(cudnnSetStream(layer.handle, mine));
  std::thread([&] {
    const auto work = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(400)); };
    check(cudaLaunchHostFunc(theirs, work, nullptr));
    check(cudnnSetStream(layer.handle, theirs));
  }).join();
  layer.run();
  float result = -1;
  check(cudaMemcpyAsync(&result, layer.y, sizeof result, cudaMemcpyDeviceToHost, mine));
  check(cudaDeviceSynchronize());
  return result == 8;
}

// With a batch of 16, an H100 all but keeps up with the host, and the race seldom strikes even unrecorded.
bool workspace_shared_by_streams() {
  const Convolution left(64, 64, 64, 56, 3);
  Convolution right(64, 64, 64, 56, 3);
  right.x = filled(64 * 64 * 56 * 56, 3.0F);
  const std::size_t bytes = left.winograd_workspace();
  char* scratch = filled(bytes, '\0');
  check(cudnnSetStream(left.handle, new_stream()));
  check(cudnnSetStream(right.handle, new_stream()));
  bool is_right = true;
  for (int round = 0; round < 20; ++round) {
    for (int turn = 0; turn < 4; ++turn) (turn % 2 == 0 ? left : right).run(winograd, scratch, bytes);
    for (const int at : {57, 7 * 64 * 56 * 56 + 57, 15 * 64 * 56 * 56 + 57})
      is_right =
          std::fabs(fetch(left.y + at) - 576) < 30 && std::fabs(fetch(right.y + at) - 1728) < 90 && is_right;
  }
  return is_right;
}

bool workspace_too_small() {
  constexpr std::size_t bytes = 4 << 20;
  char* scratch = filled(bytes, '\0');
  for (const int batch : {1, 96}) Convolution(batch, 32, 48, 28, 3).run(winograd, scratch, bytes);
  return true;
}

}  // namespace

int main(int count, char** arguments) {
  return run_case({{"data_as_pointer_array", data_as_pointer_array},
                   {"destroyed_stream", destroyed_stream},
                   {"find_overwrites_output", find_overwrites_output},
                   {"float_alpha_half_compute", float_alpha_half_compute},
                   {"fp8_nn_layout", fp8_nn_layout},
                   {"handle_of_other_context", handle_of_other_context},
                   {"handle_shared_by_threads", handle_shared_by_threads},
                   {"workspace_shared_by_streams", workspace_shared_by_streams},
                   {"workspace_too_small", workspace_too_small}},
                  count, arguments);
}
