// A forward convolution in cuDNN's graph API, for the demo and for the programs of the tests.
#pragma once

#include <cudnn.h>

#include <array>
#include <cstdint>
#include <functional>
#include <initializer_list>

namespace convolution_graph {

struct Attribute {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  std::int64_t count;
  const void* values;
};

// Makes and finalizes a descriptor. Each program has its own way with errors and ownership.
using Describe =
    std::function<cudnnBackendDescriptor_t(cudnnBackendDescriptorType_t, std::initializer_list<Attribute>)>;
using Shape = std::array<std::int64_t, 4>;

// In NHWC, with padding and stride 1. The tensors' uids are 'x', 'w' and 'y'.
inline cudnnBackendDescriptor_t forward(const Describe& describe, cudnnDataType_t type,
                                        std::int64_t alignment, Shape input, Shape filter, Shape output) {
  const auto tensor = [&](std::int64_t uid, Shape shape) {
    const Shape strides = {shape[1] * shape[2] * shape[3], 1, shape[1] * shape[3], shape[1]};
    return describe(CUDNN_BACKEND_TENSOR_DESCRIPTOR,
                    {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &type},
                     {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, shape.data()},
                     {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides.data()},
                     {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &uid},
                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &alignment}});
  };
  const cudnnDataType_t compute = CUDNN_DATA_FLOAT;
  const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
  const std::int64_t rank = 2;
  const std::array<std::int64_t, 2> ones = {1, 1};
  auto* settings = describe(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
                            {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &compute},
                             {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
                             {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &rank},
                             {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, ones.data()},
                             {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, ones.data()},
                             {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, ones.data()},
                             {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, ones.data()}});
  auto* x = tensor('x', input);
  auto* w = tensor('w', filter);
  auto* y = tensor('y', output);
  constexpr cudnnBackendAttributeType_t child = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return describe(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                  {{CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, child, 1, &x},
                   {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, child, 1, &w},
                   {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, child, 1, &y},
                   {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, child, 1, &settings}});
}

}  // namespace convolution_graph
