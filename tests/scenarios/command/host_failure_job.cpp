// Makes the one mistake that its argument names, against the real libraries and with no GPU, and prints the
// status that came of it.

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "tools/demo/convolution_graph.hpp"

namespace {

using Descriptor = cudnnBackendDescriptor_t;

void check(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::puts(cudnnGetErrorString(status));
  std::exit(1);
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  std::puts(cublasGetStatusName(status));
  std::exit(1);
}

using convolution_graph::Attribute;

Descriptor describe(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes) {
  Descriptor descriptor = nullptr;
  check(cudnnBackendCreateDescriptor(type, &descriptor));
  for (const Attribute& each : attributes)
    check(cudnnBackendSetAttribute(descriptor, each.name, each.type, each.count, each.values));
  check(cudnnBackendFinalize(descriptor));
  return descriptor;
}

// The right output is 16 by 16.
Descriptor convolution(std::int64_t output_side) {
  return convolution_graph::forward(describe, CUDNN_DATA_HALF, 16, {2, 8, 16, 16}, {8, 8, 3, 3},
                                    {2, 8, output_side, output_side});
}

Descriptor graph(const std::vector<Descriptor>& operations) {
  return describe(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
                  {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(operations),
                    operations.data()}});
}

void classic_descriptor() {
  cudnnTensorDescriptor_t descriptor = nullptr;
  check(cudnnCreateTensorDescriptor(&descriptor));
  check(cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, -8, 16, 16));
}

void attribute_type() {
  const double uid = 1;
  describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR, {{CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_DOUBLE, 1, &uid}});
}

void engine() {
  auto* operations = graph({convolution(16)});
  const std::int64_t index = 9999;
  describe(CUDNN_BACKEND_ENGINE_DESCRIPTOR,
           {{CUDNN_ATTR_ENGINE_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &operations},
            {CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &index}});
}

void null_cudnn_handle() {
  const float one = 1;
  check(cudnnAddTensor(nullptr, &one, nullptr, nullptr, &one, nullptr, nullptr));
}

void null_cublas_handle() {
  const float one = 1;
  check(cublasSgemm(nullptr, CUBLAS_OP_N, CUBLAS_OP_T, 4, 5, 6, &one, nullptr, 4, nullptr, 5, &one, nullptr,
                    4));
}

void lt_attribute(cublasLtMatmulDescAttributes_t attribute, std::size_t size) {
  cublasLtMatmulDesc_t operation = nullptr;
  check(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const std::int64_t value = CUBLAS_OP_T;
  check(cublasLtMatmulDescSetAttribute(operation, attribute, &value, size));
}

void lt_layout_attribute() {
  cublasLtMatrixLayout_t layout = nullptr;
  check(cublasLtMatrixLayoutCreate(&layout, CUDA_R_16F, 8, 8, 8));
  check(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, nullptr, 4));
}

}  // namespace

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> mistakes = {
      {"classic_descriptor", classic_descriptor},
      {"attribute_type", attribute_type},
      {"incomplete_tensor", [] { describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR, {}); }},
      {"output_shape", [] { graph({convolution(14)}); }},
      {"same_output_twice",
       [] {
         graph({convolution(16), convolution(16)});
       }},
      {"engine", engine},
      // cuDNN 9.19 crashes on this one.
      {"configuration", [] { describe(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, {}); }},
      {"plan", [] { describe(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, {}); }},
      {"null_cudnn_handle", null_cudnn_handle},
      {"null_cublas_handle", null_cublas_handle},
      {"lt_attribute_size", [] { lt_attribute(CUBLASLT_MATMUL_DESC_TRANSA, 8); }},
      {"lt_unknown_attribute", [] { lt_attribute(static_cast<cublasLtMatmulDescAttributes_t>(63), 4); }},
      {"lt_null_value", lt_layout_attribute}};
  if (count != 2 || !mistakes.contains(arguments[1])) return 2;
  mistakes.at(arguments[1])();
}
