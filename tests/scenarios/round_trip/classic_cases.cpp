// The job's cases for cuDNN's classic convolutions.
#include "tests/scenarios/round_trip/cases.hpp"

namespace job {
namespace {

// `x` is set with strides, and `y` with a format. With `detour`, each descriptor is first set otherwise.
struct Convolution {
  explicit Convolution(Options& request) : options(request) {
    check(cudnnCreateTensorDescriptor(&x));
    check(cudnnCreateTensorDescriptor(&y));
    check(cudnnCreateFilterDescriptor(&w));
    check(cudnnCreateConvolutionDescriptor(&convolution));
    if (options.number("detour", false)) set_otherwise();
    const auto x_dims = options.list<int>("x_dims", "2,4,8,8");
    const auto y_dims = options.list<int>("y_dims", "2,6,8,8");
    const auto w_dims = options.list<int>("w_dims", "6,4,3,3");
    check(cudnnSetTensorNdDescriptor(x, options.number("x_type", type), static_cast<int>(x_dims.size()),
                                     x_dims.data(), options.list<int>("x_strides", "512,64,8,1").data()));
    check(cudnnSetTensor4dDescriptor(y, options.number("y_format", CUDNN_TENSOR_NCHW),
                                     options.number("y_type", type), y_dims.at(0), y_dims.at(1), y_dims.at(2),
                                     y_dims.at(3)));
    check(cudnnSetFilterNdDescriptor(w, options.number("w_type", type),
                                     options.number("w_format", CUDNN_TENSOR_NCHW),
                                     static_cast<int>(w_dims.size()), w_dims.data()));
    check(cudnnSetConvolutionNdDescriptor(
        convolution, 2, options.list<int>("pad", "1,1").data(), options.list<int>("stride", "1,1").data(),
        options.list<int>("dilation", "1,1").data(), options.number("mode", CUDNN_CROSS_CORRELATION),
        options.number("compute", type)));
    check(cudnnSetConvolutionGroupCount(convolution, options.number("groups", 1)));
    check(cudnnSetConvolutionMathType(convolution, options.number("math", CUDNN_DEFAULT_MATH)));
  }
  Convolution(const Convolution&) = delete;
  Convolution& operator=(const Convolution&) = delete;
  ~Convolution() {
    cudnnDestroyTensorDescriptor(x);
    cudnnDestroyTensorDescriptor(y);
    cudnnDestroyFilterDescriptor(w);
    cudnnDestroyConvolutionDescriptor(convolution);
  }

  void set_otherwise() const {
    check(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
    check(cudnnSetConvolutionGroupCount(convolution, 5));
    check(cudnnSetConvolution2dDescriptor(convolution, 5, 5, 5, 5, 5, 5, CUDNN_CONVOLUTION, CUDNN_DATA_HALF));
    check(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 5, 5, 5, 5));
    check(cudnnSetTensor4dDescriptor(y, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 5, 5, 5, 5));
    check(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, 5, 5, 5, 5));
  }

  Options& options;
  cudnnHandle_t handle = cudnn_handle(options);
  cudnnDataType_t type = options.number("type", CUDNN_DATA_FLOAT);
  cudnnTensorDescriptor_t x = nullptr;
  cudnnTensorDescriptor_t y = nullptr;
  cudnnFilterDescriptor_t w = nullptr;
  cudnnConvolutionDescriptor_t convolution = nullptr;
};

struct WithData : Convolution {
  using Convolution::Convolution;

  const void* factor(const std::string& name, const std::string& otherwise) {
    return options.scalars(name, otherwise, type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : CUDA_R_32F);
  }

  void* x_data = options.buffer("x");
  void* w_data = options.buffer("w");
  void* y_data = options.buffer("y");
  void* workspace = options.buffer("workspace");
  int workspace_size = options.number("workspace_size", 8192);
};

int forward(Options& options) {
  WithData c(options);
  return cudnnConvolutionForward(c.handle, c.factor("alpha", "1.5"), c.x, c.x_data, c.w, c.w_data,
                                 c.convolution,
                                 options.number("algo", CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM),
                                 c.workspace, c.workspace_size, c.factor("beta", "0.5"), c.y, c.y_data);
}

int backward_data(Options& options) {
  WithData c(options);
  return cudnnConvolutionBackwardData(c.handle, c.factor("alpha", "1.5"), c.w, c.w_data, c.y, c.y_data,
                                      c.convolution,
                                      options.number("algo", CUDNN_CONVOLUTION_BWD_DATA_ALGO_1), c.workspace,
                                      c.workspace_size, c.factor("beta", "0.5"), c.x, c.x_data);
}

int backward_filter(Options& options) {
  WithData c(options);
  return cudnnConvolutionBackwardFilter(
      c.handle, c.factor("alpha", "1.5"), c.x, c.x_data, c.y, c.y_data, c.convolution,
      options.number("algo", CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1), c.workspace, c.workspace_size,
      c.factor("beta", "0.5"), c.w, c.w_data);
}

int workspace_query(Options& options) {
  const Convolution c(options);
  std::size_t size = options.garbage();
  return cudnnGetConvolutionForwardWorkspaceSize(
      c.handle, c.x, c.w, c.convolution, c.y,
      options.number("algo", CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM), &size);
}

int find(Options& options) {
  const Convolution c(options);
  std::vector<cudnnConvolutionBwdDataAlgoPerf_t> results(options.number("requested", 5));
  int count = options.garbage();
  return cudnnFindConvolutionBackwardDataAlgorithm(c.handle, c.w, c.y, c.convolution, c.x,
                                                   static_cast<int>(results.size()), &count, results.data());
}

int find_ex(Options& options) {
  const WithData c(options);
  std::vector<cudnnConvolutionFwdAlgoPerf_t> results(options.number("requested", 5));
  int count = options.garbage();
  return cudnnFindConvolutionForwardAlgorithmEx(c.handle, c.x, c.x_data, c.w, c.w_data, c.convolution, c.y,
                                                c.y_data, static_cast<int>(results.size()), &count,
                                                results.data(), c.workspace, c.workspace_size);
}

}  // namespace

cudnnHandle_t cudnn_handle(Options& options) {
  static std::map<int, cudnnHandle_t> handles;
  cudnnHandle_t& handle = handles[options.number("elsewhere", 0)];
  if (handle == nullptr) check(cudnnCreate(&handle));
  check(cudnnSetStream(handle, options.stream()));
  return handle;
}

Cases classic_cases() {
  return {{"conv_forward", forward},
          {"conv_backward_data", backward_data},
          {"conv_backward_filter", backward_filter},
          {"conv_workspace", workspace_query},
          {"conv_find", find},
          {"conv_find_ex", find_ex}};
}

}  // namespace job
