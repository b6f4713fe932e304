"""A cuDNN fault on Hopper, in 9.19 and still in 9.29: with 1 query and 128 keys, dK and dV are all NaN.

With 2 queries they are finite. Arguments: [QUERIES].
"""

import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

queries, keys = int(sys.argv[1]) if sys.argv[1:] else 1, 128
torch.manual_seed(1)
q, k, v = (
    (mean + spread * torch.randn(1, 1, rows, 64, device="cuda")).bfloat16().requires_grad_()
    for rows, mean, spread in ((queries, 4, 0.05), (keys, -4, 0.05), (keys, 0, 1))
)
keep = torch.ones(1, 1, queries, keys, dtype=torch.bool, device="cuda")
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=keep)
out.backward(torch.randn_like(out))
broken = [int(tensor.grad.isnan().sum()) for tensor in (q, k, v)]
print("NaN in dQ, dK and dV:", broken)
sys.exit(any(broken))
