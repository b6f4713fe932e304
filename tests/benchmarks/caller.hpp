// The short cycles of calls that a framework repeats at every step, with the arguments that PyTorch gives.
// A Caller belongs to one thread. Nothing reads its buffers, so it serves only the empty libraries.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "tools/demo/convolution_graph.hpp"

namespace cutape::benchmarks {

class Caller {
 public:
  Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

  void set_tensor();
  void variant_pack();
  void lt_descriptors();
  void set_handle();
  void lt_heuristic();
  void sgemm();
  void sgemm_static_scalars();
  void gemm_ex();
  void lt_matmul();
  void backend_execute();

 private:
  using Attribute = convolution_graph::Attribute;

  struct LtProblem {
    explicit LtProblem(const void* bias);
    LtProblem(const LtProblem&) = delete;
    LtProblem& operator=(const LtProblem&) = delete;
    ~LtProblem();

    cublasLtMatmulDesc_t matmul = nullptr;
    cublasLtMatrixLayout_t a = nullptr;
    cublasLtMatrixLayout_t b = nullptr;
    cublasLtMatrixLayout_t c = nullptr;
  };

  struct alignas(256) Buffer {
    float first = 0;
  };

  static cudnnBackendDescriptor_t describe(cudnnBackendDescriptorType_t type,
                                           std::initializer_list<Attribute> attributes);
  // The same, for one that lives as long as the Caller.
  cudnnBackendDescriptor_t keep(cudnnBackendDescriptorType_t type,
                                std::initializer_list<Attribute> attributes);
  cudnnBackendDescriptor_t keep_plan();
  cudnnBackendDescriptor_t describe_pack();

  Buffer a_, b_, c_, bias_, workspace_;
  cudnnHandle_t cudnn_ = nullptr;
  cublasHandle_t cublas_ = nullptr;
  cublasLtHandle_t lt_ = nullptr;
  cudnnTensorDescriptor_t tensor_ = nullptr;
  std::vector<cudnnBackendDescriptor_t> kept_;
  cudnnBackendDescriptor_t plan_ = nullptr;
  cudnnBackendDescriptor_t pack_ = nullptr;
  LtProblem problem_{&bias_};
  cublasLtMatmulPreferenceOpaque_t preference_{};
  cublasLtMatmulHeuristicResult_t chosen_{};
};

struct Cycle {
  const char* name;  // KIND/NAME; the kind decides the target
  int calls;
  void (Caller::*run)();
};

inline constexpr auto cycles = std::to_array<Cycle>({
    {"descriptor/cudnnSetTensorNdDescriptor", 1, &Caller::set_tensor},
    {"descriptor/variant_pack", 6, &Caller::variant_pack},
    {"descriptor/lt_descriptors", 12, &Caller::lt_descriptors},
    {"descriptor/cublas_handle", 3, &Caller::set_handle},
    {"query/cublasLtMatmulAlgoGetHeuristic", 1, &Caller::lt_heuristic},
    {"compute/cublasSgemm", 1, &Caller::sgemm},
    {"compute/cublasSgemm_static_scalars", 1, &Caller::sgemm_static_scalars},
    {"compute/cublasGemmEx", 1, &Caller::gemm_ex},
    {"compute/cublasLtMatmul", 1, &Caller::lt_matmul},
    {"compute/cudnnBackendExecute", 1, &Caller::backend_execute},
});

}  // namespace cutape::benchmarks
