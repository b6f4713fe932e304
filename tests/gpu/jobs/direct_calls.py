"""Calls that the frameworks do not make: cuBLASLt's epilogues and cuDNN's classic interface, by ctypes."""

import ctypes
from ctypes import byref, c_double, c_float, c_int, c_int64, c_size_t, c_void_p

import cupy

CUDA_R_32F, CUDA_R_16F, COMPUTE_32F = 0, 2, 68
ONE, ZERO = byref(c_float(1)), byref(c_float(0))
WORKSPACE = 1 << 25
keep = []


def memory(offset=0):
    keep.append(cupy.zeros(WORKSPACE, "uint8"))
    return c_void_p(keep[-1].data.ptr + offset)


def check(status):
    assert status == 0, status


def make(create, *arguments):
    made = c_void_p()
    check(create(byref(made), *arguments))
    return made


def epilogues():
    lt = ctypes.CDLL(f"libcublasLt.so.{cupy.cuda.runtime.runtimeGetVersion() // 1000}")
    handle = make(lt.cublasLtCreate)
    m, n, k = 256, 64, 128
    relu_aux_bias, gelu_aux, drelu_bgrad, dgelu, bgrada, bgradb = 134, 160, 152, 192, 256, 512
    for epilogue in (1, 6, relu_aux_bias, gelu_aux, drelu_bgrad, dgelu, bgrada, bgradb):
        operation = make(lt.cublasLtMatmulDescCreate, COMPUTE_32F, CUDA_R_32F)
        transb = int(epilogue == bgradb)
        settings = {4: c_int(transb), 7: c_int(epilogue)}
        if epilogue in (6, relu_aux_bias, drelu_bgrad, bgrada, bgradb):
            settings[8] = memory()  # the bias or its gradient
        if epilogue & 128:
            settings |= {11: memory(), 12: c_int64(m)}  # the auxiliary matrix
        for code, value in settings.items():
            check(lt.cublasLtMatmulDescSetAttribute(operation, code, byref(value), ctypes.sizeof(value)))
        a, b, c = (
            make(lt.cublasLtMatrixLayoutCreate, CUDA_R_16F, c_int64(rows), c_int64(columns), c_int64(rows))
            for rows, columns in ((m, k), (n, k) if transb else (k, n), (m, n))
        )
        output = memory()
        operands = (ONE, memory(), a, memory(), b, ZERO, output, c, output, c)
        check(lt.cublasLtMatmul(handle, operation, *operands, None, memory(), c_size_t(WORKSPACE), None))
        cupy.cuda.Device().synchronize()
        keep.clear()


def classic():
    cudnn = ctypes.CDLL("libcudnn.so.9")
    handle = make(cudnn.cudnnCreate)

    def tensor(*shape):
        descriptor = make(cudnn.cudnnCreateTensorDescriptor)
        check(cudnn.cudnnSetTensor4dDescriptor(descriptor, 1, 0, *shape))
        return descriptor

    x, y, bias = tensor(4, 16, 21, 21), tensor(4, 32, 11, 11), tensor(1, 32, 1, 1)
    w = make(cudnn.cudnnCreateFilterDescriptor)
    check(cudnn.cudnnSetFilter4dDescriptor(w, 0, 1, 32, 8, 3, 3))
    conv = make(cudnn.cudnnCreateConvolutionDescriptor)
    check(cudnn.cudnnSetConvolution2dDescriptor(conv, 1, 1, 2, 2, 1, 1, 1, 0))
    check(cudnn.cudnnSetConvolutionGroupCount(conv, 2))
    check(cudnn.cudnnSetConvolutionMathType(conv, 2))
    work = (memory(), c_size_t(WORKSPACE))
    results = (2, byref(c_int()), ctypes.create_string_buffer(256))
    for name, first, second, output in (
        ("Forward", x, w, y),
        ("BackwardData", w, y, x),
        ("BackwardFilter", x, y, w),
    ):
        inputs = (first, memory(), second, memory(), conv)
        shapes = (first, second, conv, output)
        check(getattr(cudnn, f"cudnnGetConvolution{name}Algorithm_v7")(handle, *shapes, *results))
        check(getattr(cudnn, f"cudnnFindConvolution{name}Algorithm")(handle, *shapes, *results))
        check(
            getattr(cudnn, f"cudnnFindConvolution{name}AlgorithmEx")(
                handle, *inputs, output, memory(), *results, *work
            )
        )
        check(
            getattr(cudnn, f"cudnnGetConvolution{name}WorkspaceSize")(handle, *shapes, 1, byref(c_size_t()))
        )
        check(
            getattr(cudnn, f"cudnnConvolution{name}")(handle, ONE, *inputs, 1, *work, ZERO, output, memory())
        )

    relu = make(cudnn.cudnnCreateActivationDescriptor)
    check(cudnn.cudnnSetActivationDescriptor(relu, 1, 0, c_double(0)))
    fused = (ZERO, y, memory(), bias, memory(), relu, y, memory())
    check(
        cudnn.cudnnConvolutionBiasActivationForward(
            handle, ONE, x, memory(), w, memory(), conv, 1, *work, *fused
        )
    )
    check(cudnn.cudnnConvolutionBackwardBias(handle, ONE, y, memory(), ZERO, bias, memory()))
    check(cudnn.cudnnAddTensor(handle, ONE, bias, memory(), ONE, y, memory(4)))
    check(cudnn.cudnnSoftmaxForward(handle, 1, 1, ONE, y, memory(), ZERO, y, memory()))
    pool = make(cudnn.cudnnCreatePoolingDescriptor)
    check(cudnn.cudnnSetPooling2dDescriptor(pool, 0, 0, 3, 3, 1, 1, 2, 2))
    small = tensor(4, 16, 11, 11)
    check(
        cudnn.cudnnPoolingBackward(
            handle, pool, ONE, small, memory(), small, memory(), x, memory(), ZERO, x, memory()
        )
    )
    cupy.cuda.Device().synchronize()


if __name__ == "__main__":
    cupy.zeros(1)
    epilogues()
    classic()
