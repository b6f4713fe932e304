"""A real cuDNN 9.19 fault on Hopper: attention backward turns finite inputs into a NaN dQ.

It needs a key length of 64 mod 128 and strongly negative scores, so random data does not show it.
Every call returns success. Arguments: [TOKENS [BATCH [HEADS]]].
"""

import sys

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

given = [int(word) for word in sys.argv[1:]]
tokens, batch, heads = given + [320, 2, 4][len(given) :]
torch.manual_seed(1)
noise = 0.05 * torch.randn(3, batch, heads, tokens, 64, device="cuda")
q, k, v = (t.bfloat16().requires_grad_() for t in (noise[0] + 4, noise[1] - 4, noise[2] * 20))
keep = torch.ones(batch, 1, tokens, tokens, dtype=torch.bool, device="cuda")
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask=keep)
out.backward(torch.randn_like(out))
broken = int((~q.grad.isfinite()).sum())
print(f"{broken} of {q.numel()} entries of dQ are not finite")
sys.exit(broken > 0)
