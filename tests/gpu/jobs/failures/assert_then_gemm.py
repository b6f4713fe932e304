"""Poisoned context: an out-of-range embedding index hit a device-side assert earlier; the GEMM is innocent
and passes on replay.
"""

import time

import torch

table = torch.randn(1000, 256, device="cuda", dtype=torch.bfloat16)
weight = torch.randn(256, 512, device="cuda", dtype=torch.bfloat16)
valid = torch.arange(64, device="cuda")
too_big = valid + 950
out = torch.nn.functional.embedding(valid, table) @ weight
torch.cuda.synchronize()
hidden = torch.nn.functional.embedding(too_big, table)  # the culprit
time.sleep(1)  # lets the fault land without any CUDA call noticing it
torch.mm(hidden, weight, out=out)  # gets the blame
torch.cuda.synchronize()
