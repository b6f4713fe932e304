"""NaN and infinity that a product makes, that it is given, or that lie where they do no harm."""

import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

a = torch.randn(64, 100, device="cuda", dtype=torch.float16)
if sys.argv[1] == "overflow":
    (a * 100) @ (a * 100).T
elif sys.argv[1] == "received":
    a[63, 76] = torch.nan
    a[:, :77] @ torch.ones_like(a[:, :77]).T
else:
    a[:, 77:] = torch.nan
    output = torch.full((64, 80), torch.nan, device="cuda", dtype=a.dtype)
    torch.mm(a[:, :77], a[:, :77].T, out=output[:, 1:65])
    q = torch.randn(1, 2, 128, 64, device="cuda", dtype=a.dtype, requires_grad=True)
    mask = torch.full((1, 1, 128, 128), -torch.inf, device="cuda", dtype=a.dtype).triu(1)
    torch.baddbmm(mask[0], q[0], q[0].mT)
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        torch.nn.functional.scaled_dot_product_attention(q, q, q, attn_mask=mask).sum().backward()
torch.cuda.synchronize()
