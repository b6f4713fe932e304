#include "tests/benchmarks/caller.hpp"

namespace cutape::benchmarks {
namespace {

// One of GPT-2's linear layers, on 16 tokens.
constexpr int m = 2304;
constexpr int n = 16;
constexpr int k = 768;

}  // namespace

Caller::LtProblem::LtProblem(const void* bias) {
  const cublasOperation_t plain = CUBLAS_OP_N;
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
  cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSA, &plain, sizeof plain);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_TRANSB, &plain, sizeof plain);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue);
  cublasLtMatmulDescSetAttribute(matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
  cublasLtMatrixLayoutCreate(&a, CUDA_R_16F, m, k, m);
  cublasLtMatrixLayoutCreate(&b, CUDA_R_16F, k, n, k);
  cublasLtMatrixLayoutCreate(&c, CUDA_R_16F, m, n, m);
}

Caller::LtProblem::~LtProblem() {
  for (auto* layout : {c, b, a}) cublasLtMatrixLayoutDestroy(layout);
  cublasLtMatmulDescDestroy(matmul);
}

Caller::Caller() {
  cudnnCreate(&cudnn_);
  cublasCreate(&cublas_);
  cublasLtCreate(&lt_);
  cudnnCreateTensorDescriptor(&tensor_);
  cublasLtMatmulPreferenceInit(&preference_);
  plan_ = keep_plan();
  pack_ = kept_.emplace_back(describe_pack());
  set_handle();
  lt_heuristic();
}

Caller::~Caller() {
  for (auto* descriptor : kept_) cudnnBackendDestroyDescriptor(descriptor);
  cudnnDestroyTensorDescriptor(tensor_);
  cublasLtDestroy(lt_);
  cublasDestroy(cublas_);
  cudnnDestroy(cudnn_);
}

cudnnBackendDescriptor_t Caller::describe(cudnnBackendDescriptorType_t type,
                                          std::initializer_list<Attribute> attributes) {
  cudnnBackendDescriptor_t descriptor = nullptr;
  cudnnBackendCreateDescriptor(type, &descriptor);
  for (const Attribute& each : attributes)
    cudnnBackendSetAttribute(descriptor, each.name, each.type, each.count, each.values);
  cudnnBackendFinalize(descriptor);
  return descriptor;
}

cudnnBackendDescriptor_t Caller::keep(cudnnBackendDescriptorType_t type,
                                      std::initializer_list<Attribute> attributes) {
  return kept_.emplace_back(describe(type, attributes));
}

cudnnBackendDescriptor_t Caller::keep_plan() {
  constexpr cudnnBackendAttributeType_t child = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  const std::int64_t index = 46;
  auto* operation = convolution_graph::forward(std::bind_front(&Caller::keep, this), CUDNN_DATA_BFLOAT16, 32,
                                               {128, 64, 56, 56}, {64, 64, 3, 3}, {128, 64, 56, 56});
  auto* graph = keep(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                     {{CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &cudnn_},
                      {CUDNN_ATTR_OPERATIONGRAPH_OPS, child, 1, &operation}});
  auto* engine =
      keep(CUDNN_BACKEND_ENGINE_DESCRIPTOR, {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, child, 1, &graph},
                                             {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index}});
  auto* config = keep(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, {{CUDNN_ATTR_ENGINECFG_ENGINE, child, 1, &engine}});
  return keep(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
              {{CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, child, 1, &config}});
}

cudnnBackendDescriptor_t Caller::describe_pack() {
  const std::array<void*, 3> pointers = {&a_, &c_, &b_};
  const std::array<std::int64_t, 3> uids = {'x', 'y', 'w'};
  const void* workspace = &workspace_;
  return describe(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                  {{CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, pointers.data()},
                   {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, uids.data()},
                   {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace}});
}

void Caller::set_tensor() {
  const std::array<int, 4> shape = {128, 64, 56, 56};
  const std::array<int, 4> strides = {64 * 56 * 56, 56 * 56, 56, 1};
  cudnnSetTensorNdDescriptor(tensor_, CUDNN_DATA_FLOAT, 4, shape.data(), strides.data());
}

void Caller::variant_pack() {
  cudnnBackendDestroyDescriptor(describe_pack());
}

void Caller::lt_descriptors() {
  const LtProblem problem(&bias_);
}

void Caller::set_handle() {
  cublasSetStream(cublas_, nullptr);
  cublasSetWorkspace(cublas_, &workspace_, sizeof workspace_);
  cublasSetMathMode(cublas_, CUBLAS_DEFAULT_MATH);
}

void Caller::lt_heuristic() {
  int count = 0;
  cublasLtMatmulAlgoGetHeuristic(lt_, problem_.matmul, problem_.a, problem_.b, problem_.c, problem_.c,
                                 &preference_, 1, &chosen_, &count);
}

void Caller::sgemm() {
  const float one = 1;
  const float zero = 0;
  cublasSgemm(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, &a_.first, m, &b_.first, k, &zero, &c_.first,
              m);
}

// It costs the shim more to know that memory outside the stack can be read.
void Caller::sgemm_static_scalars() {
  static constexpr float one = 1;
  static constexpr float zero = 0;
  cublasSgemm(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, &a_.first, m, &b_.first, k, &zero, &c_.first,
              m);
}

void Caller::gemm_ex() {
  const float one = 1;
  const float zero = 0;
  cublasGemmEx(cublas_, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, &a_, CUDA_R_16F, m, &b_, CUDA_R_16F, k,
               &zero, &c_, CUDA_R_16F, m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

void Caller::lt_matmul() {
  const float one = 1;
  const float zero = 0;
  cublasLtMatmul(lt_, problem_.matmul, &one, &a_, problem_.a, &b_, problem_.b, &zero, &c_, problem_.c, &c_,
                 problem_.c, &chosen_.algo, &workspace_, sizeof workspace_, nullptr);
}

void Caller::backend_execute() {
  cudnnBackendExecute(cudnn_, plan_, pack_);
}

}  // namespace cutape::benchmarks
