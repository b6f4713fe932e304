// Calls the real cuDNN by its imports. It is linked to libcudnn, to the sub-libraries, and with ASan.

#include <cudnn.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

namespace {

void make_calls() {
  cudnnTensorDescriptor_t tensor = nullptr;
  cudnnCreateTensorDescriptor(&tensor);
  // Some of these arguments go on the stack.
  cudnnSetTensor4dDescriptorEx(tensor, CUDNN_DATA_FLOAT, 2, 3, 5, 7, 420, 140, 28, 4);
  std::size_t bytes = 0;
  cudnnGetTensorSizeInBytes(tensor, &bytes);
  cudnnDestroyTensorDescriptor(tensor);

  cudnnBackendDescriptor_t descriptor = nullptr;
  cudnnBackendCreateDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR, &descriptor);
  const cudnnStatus_t status = cudnnBackendFinalize(descriptor);
  cudnnBackendDestroyDescriptor(descriptor);

  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&cudnnBackendFinalize), &info);
  std::printf("%zu %d %s\n", bytes, status, std::strrchr(info.dli_fname, '/') + 1);
  std::fflush(stdout);
}

}  // namespace

// The child's exit runs the leak checker over what it inherited from the shim.
int main() {
  make_calls();
  const pid_t child = fork();
  int status = 0;
  if (child == 0) make_calls();
  if (child != 0) waitpid(child, &status, 0);
  return status != 0 ? 1 : 0;
}
