"""Convolutions, products and attention that are small enough to keep with their tensors as a fixture."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def tensor(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda", dtype=dtype, requires_grad=True)


def differentiate(result):
    result.backward(torch.randn_like(result))


torch.manual_seed(0)
half, brain = {"dtype": torch.float16}, {"dtype": torch.bfloat16}
differentiate(F.conv1d(tensor(2, 3, 11), tensor(4, 3, 3), padding=2, stride=2))
differentiate(
    F.conv2d(tensor(1, 8, 7, 6, **half), tensor(6, 4, 3, 2, **half), groups=2, dilation=2, padding=1)
)
differentiate(
    F.conv3d(tensor(1, 2, 3, 4, 5, dtype=torch.float64), tensor(3, 2, 2, 2, 2, dtype=torch.float64))
)
image = tensor(1, 5, 5, 8, **brain).permute(0, 3, 1, 2)
differentiate(F.conv2d(image, tensor(8, 3, 3, 8, **brain).permute(0, 3, 1, 2), padding=1))
for dtype in (torch.float32, torch.complex64):
    differentiate(tensor(2, 3, 5, dtype=dtype) @ tensor(2, 4, 5, dtype=dtype).mH)
    tensor(3, 5, dtype=dtype) @ tensor(5, dtype=dtype)
q, k, v = tensor(1, 2, 16, 16, **half), tensor(1, 1, 16, 16, **half), tensor(1, 1, 16, 16, **half)
with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
    differentiate(F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True))
torch.cuda.synchronize()
