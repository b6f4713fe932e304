"""No engine: a convolution in a type that cuDNN has no kernel for, forced past PyTorch's own check."""

import torch

x = torch.ones(2, 3, 8, 8, device="cuda", dtype=torch.int8)
w = torch.ones(5, 3, 3, 3, device="cuda", dtype=torch.int8)
torch.cudnn_convolution(x, w, (0, 0), (1, 1), (1, 1), 1, False, False, True)
