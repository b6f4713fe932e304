"""Performance cliff: each new sequence length builds a new cuDNN plan, so host-side planning dwarfs the
kernels; bucket the lengths.
"""

import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

inputs = [torch.randn(3, 2, 8, 200 + 7 * i, 64, device="cuda", dtype=torch.bfloat16) for i in range(13)]


def ms_per_call(items):
    torch.cuda.synchronize()
    began = time.perf_counter()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        for q, k, v in items:
            torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.cuda.synchronize()
    return round(1e3 * (time.perf_counter() - began) / len(items), 3)


ms_per_call(inputs[:1])
print("ms per call, unseen lengths:", ms_per_call(inputs[1:]), "same lengths again:", ms_per_call(inputs[1:]))
