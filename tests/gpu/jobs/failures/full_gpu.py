"""Resources: the GPU is full at the first GEMM (argument `handle`) or at a convolution (`workspace`)."""

import sys

import torch


def fill(leaving):
    return torch.empty(torch.cuda.mem_get_info()[0] - leaving, device="cuda", dtype=torch.uint8)


if sys.argv[1] == "handle":
    square = torch.ones(64, 64, device="cuda")
    ballast = fill(leaving=6_000_000)
    square @ square
else:
    # In NCHW the fastest engines transpose x and y, half a gigabyte each, into their workspace.
    x = torch.ones(64, 256, 128, 128, device="cuda", dtype=torch.half)
    w = torch.ones(256, 256, 3, 3, device="cuda", dtype=torch.half)
    torch.nn.functional.conv2d(x[:1], w, padding=1)
    ballast = fill(leaving=900_000_000)
    torch.nn.functional.conv2d(x, w, padding=1)
torch.cuda.synchronize()
