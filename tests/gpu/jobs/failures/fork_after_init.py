"""Fork: the parent initialised CUDA before forking, so cublasCreate fails in the child; use spawn (memory and
installation are fine).
"""

import os
import signal

import cupy
from cupy_backends.cuda.libs import cublas

a = cupy.ones((64, 64), dtype="float32")
print("parent:", float((a @ a)[0, 0]), flush=True)
child = os.fork()
if child == 0:
    signal.alarm(10)
    try:
        print("child handle:", cublas.create(), flush=True)
    except Exception as error:
        print("child:", error, flush=True)
        os._exit(1)  # no exit handlers, as in a multiprocessing worker
    os._exit(0)
raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
