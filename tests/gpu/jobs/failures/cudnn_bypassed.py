"""Out of memory in a convolution that never reached cuDNN: the framework ran its own im2col fallback."""

import torch

torch.cuda.set_per_process_memory_fraction(4 * 2**30 / torch.cuda.mem_get_info()[1])
torch.backends.cudnn.version()
torch.backends.cudnn.enabled = False  # stands in for the framework's own size and version rules
image = torch.randn(1, 256, 1024, 1024, device="cuda")
torch.nn.functional.conv2d(image, torch.randn(256, 256, 3, 3, device="cuda"), padding=1)
