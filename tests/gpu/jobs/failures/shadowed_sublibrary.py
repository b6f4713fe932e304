"""Shadowed library: a foreign libcudnn_engines_runtime_compiled.so.9 from another directory was loaded first;
name that path, not the convolution.
"""

import ctypes
import subprocess
import tempfile

name = "libcudnn_engines_runtime_compiled.so.9"
with tempfile.TemporaryDirectory(prefix="stale_cudnn_") as folder:
    stand_in = f"{folder}/{name}"  # an empty library standing in for a leftover install; needs cc
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", stand_in, f"-Wl,-soname,{name}"], input=b"int unused;", check=True
    )
    ctypes.CDLL(stand_in)
    import torch

    x = torch.ones(1, 8, 16, 16, device="cuda")
    w = torch.ones(8, 8, 3, 3, device="cuda")
    print("no failure:", torch.nn.functional.conv2d(x, w).sum().item())
