"""Reads what `cutape tensors` wrote of the fp8_gemm workload into a folder, and does its product again."""

import pathlib
import sys

import numpy
import torch
from safetensors.torch import load_file

folder = pathlib.Path(sys.argv[1])
tensors = load_file(folder / "call.safetensors")
assert (tensors["A"].dtype, tensors["D"].dtype) == (torch.float8_e4m3fn, torch.bfloat16)
for name, tensor in tensors.items():
    assert numpy.array_equal(numpy.load(folder / "arrays" / f"{name}.npy"), tensor.float().numpy()), name
product = tensors["A"].float().T @ tensors["B"].float() * tensors["a_scale"] * tensors["b_scale"]
torch.testing.assert_close(tensors["D"].float(), product, rtol=0.02, atol=0.2)
