"""Misaligned pointer: Q sits 2 bytes past a 16-byte boundary but runs on a cached plan that declared 16-byte
alignment.
"""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

torch.manual_seed(4)
q, k, v = torch.randn(3, 2, 8, 256, 64, device="cuda", dtype=torch.bfloat16)
arena = torch.zeros(q.numel() + 8, device="cuda", dtype=q.dtype)
shifted = arena.narrow(0, 1, q.numel()).view_as(q).copy_(q)
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    want = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    torch.cuda.synchronize()
    print("aligned call done; next Q address mod 16 =", shifted.data_ptr() % 16, flush=True)
    got = torch.nn.functional.scaled_dot_product_attention(shifted, k, v)
print("difference:", (got - want).abs().max().item())
