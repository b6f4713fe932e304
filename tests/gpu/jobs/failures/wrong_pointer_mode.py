"""Caller bug, SIGSEGV inside cuBLAS: alpha and beta are device pointers while the handle is in host pointer
mode.
"""

import resource

import cupy
from cupy_backends.cuda.libs import cublas

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
handle = cupy.cuda.device.get_cublas_handle()
a, b, c = (cupy.ones((128, 128), "float32") for _ in range(3))
alpha, beta = cupy.ones(1, "float32"), cupy.zeros(1, "float32")
print("healthy call:", float((a @ b)[0, 0]), flush=True)
cublas.setPointerMode(handle, cublas.CUBLAS_POINTER_MODE_HOST)
cublas.sgemm(
    handle,
    0,
    0,
    128,
    128,
    128,
    alpha.data.ptr,
    a.data.ptr,
    128,
    b.data.ptr,
    128,
    beta.data.ptr,
    c.data.ptr,
    128,
)
print("no crash:", float(c[0, 0]))
