"""Caller bug: row-major leading dimensions passed to column-major SGEMM; lda=64 is below m=192 (the square
call hides it).
"""

import cupy
import numpy
from cupy_backends.cuda.libs import cublas

handle = cupy.cuda.device.get_cublas_handle()
one, zero = numpy.ones(1, "float32"), numpy.zeros(1, "float32")
for m, n, k in [(64, 64, 64), (192, 256, 64)]:
    a, b, c = (cupy.ones(shape, "float32") for shape in [(m, k), (k, n), (m, n)])
    cublas.sgemm(
        handle, 0, 0, m, n, k, one.ctypes.data, a.data.ptr, k, b.data.ptr, n, zero.ctypes.data, c.data.ptr, n
    )
    print((m, n, k), "gave", float(c[0, 0]), flush=True)
