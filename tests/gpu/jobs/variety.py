"""Healthy PyTorch calls beyond the workloads: other layouts, types, fusions, masks and BLAS routines."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel


def tensor(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda", dtype=dtype, requires_grad=True)


def convolutions():
    F.conv1d(tensor(4, 8, 100), tensor(16, 8, 5), padding=2).sum().backward()
    F.conv3d(tensor(2, 4, 8, 16, 16), tensor(8, 4, 3, 3, 3), stride=2).sum().backward()
    half = {"dtype": torch.float16}
    F.conv2d(
        tensor(2, 32, 20, 20, **half), tensor(32, 8, 3, 3, **half), groups=4, dilation=2
    ).sum().backward()
    F.conv_transpose2d(tensor(2, 8, 9, 9), tensor(8, 4, 4, 4), stride=2).sum().backward()
    F.conv2d(tensor(1, 3, 17, 17, dtype=torch.float64), tensor(5, 3, 3, 3, dtype=torch.float64))
    with torch.no_grad():
        image, weight, bias = tensor(2, 16, 14, 14), tensor(16, 16, 3, 3), tensor(16)
        torch.cudnn_convolution_relu(image, weight, bias, (1, 1), (1, 1), (1, 1), 1)
        torch.cudnn_convolution_add_relu(image, weight, image, 1.0, bias, (1, 1), (1, 1), (1, 1), 1)
        F.conv2d(tensor(2 * 16 * 14 * 14 + 1)[1:].view_as(image), weight)
    torch.nn.BatchNorm2d(16).cuda()(tensor(4, 16, 8, 8)).square().sum().backward()


def attention():
    def run(queries, keys, key_heads=4, **options):
        q = tensor(2, queries, 4, 64, dtype=torch.float16).transpose(1, 2)
        k, v = (tensor(2, key_heads, keys, 64, dtype=torch.float16) for _ in range(2))
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            F.scaled_dot_product_attention(q, k, v, **options).square().sum().backward()

    run(128, 256)
    run(128, 128, dropout_p=0.25, is_causal=True)
    run(128, 256, key_heads=2, enable_gqa=True, scale=1.0)
    run(128, 128, attn_mask=torch.randn(2, 1, 128, 128, device="cuda", dtype=torch.float16))


def products():
    with torch.no_grad():
        for dtype in (torch.float64, torch.float16, torch.bfloat16, torch.complex64, torch.complex128):
            tensor(33, 65, dtype=dtype) @ tensor(65, 17, dtype=dtype)
            tensor(3, 33, 65, dtype=dtype) @ tensor(3, 17, 65, dtype=dtype).mT
            tensor(33, 65, dtype=dtype) @ tensor(65, dtype=dtype)
            tensor(65, dtype=dtype) @ tensor(65, dtype=dtype)
        torch._addmm_activation(tensor(64), tensor(32, 48), tensor(48, 64), use_gelu=True)
        torch._int_mm(*(torch.ones(64, 64, device="cuda", dtype=torch.int8) for _ in range(2)))
        for batch in ((), (16,)):
            triangle = tensor(*batch, 24, 24).triu() + 8 * torch.eye(24, device="cuda")
            torch.linalg.solve_triangular(triangle, tensor(*batch, 24, 8), upper=True)


def recurrent():
    model = torch.nn.GRU(16, 32, num_layers=2, dropout=0.2, bidirectional=True).cuda()
    packed = torch.nn.utils.rnn.pack_padded_sequence(tensor(9, 3, 16), [9, 7, 2])
    model(packed)[0].data.sum().backward()


if __name__ == "__main__":
    torch.manual_seed(0)
    for part in (convolutions, attention, products, recurrent):
        part()
    torch.cuda.synchronize()
