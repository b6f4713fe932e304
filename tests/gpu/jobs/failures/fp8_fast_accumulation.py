"""Precision setting, not a library bug: FP8 fast accumulation on Hopper drops low bits over a long K; turn
FAST_ACCUM off.
"""

import torch

torch.manual_seed(13)
a, b = (torch.rand(2048, 32768, device="cuda").to(torch.float8_e4m3fn) for _ in range(2))
unit = torch.ones((), device="cuda")
want = a[:64].float().double() @ b.float().double().T
for fast in (False, True):
    got = torch._scaled_mm(a, b.T, scale_a=unit, scale_b=unit, out_dtype=torch.float32, use_fast_accum=fast)
    print("fast accumulation", fast, "worst relative error:", ((got[:64] - want) / want).abs().max().item())
