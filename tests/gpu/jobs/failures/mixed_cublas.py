"""Mixed install: libcublas from one release over libcublasLt from another. The arguments are valid.

Argument: the path of a libcublas.so.13 newer than the one PyTorch ships.
"""

import ctypes
import importlib.util
import pathlib
import sys

wheels = pathlib.Path(importlib.util.find_spec("torch").origin).parent.parent / "nvidia"
ctypes.CDLL(str(next(wheels.rglob("libcublasLt.so.13"))), ctypes.RTLD_GLOBAL)
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)

import torch  # noqa: E402

for dtype in (torch.float32, torch.float16, torch.bfloat16):
    square = torch.ones(80, 80, device="cuda", dtype=dtype)
    print(dtype, (square @ square)[0, 0].item(), flush=True)
