"""Caller bug under a success status: A is allocated for half the columns that the GEMM reads."""

import cupy
import numpy
from cupy_backends.cuda.libs import cublas

handle = cupy.cuda.device.get_cublas_handle()
one, zero = numpy.ones(1, "float32"), numpy.zeros(1, "float32")
m, n, k = 1024, 8, 2048
a = cupy.cuda.runtime.malloc(4 * m * k // 2)
b, c = cupy.ones((k, n), "float32"), cupy.ones((m, n), "float32")
cublas.sgemm(handle, 0, 0, m, n, k, one.ctypes.data, a, m, b.data.ptr, k, zero.ctypes.data, c.data.ptr, m)
