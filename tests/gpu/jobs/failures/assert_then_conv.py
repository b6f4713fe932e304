"""Dead context: an indexing kernel asserted earlier. Every engine then fails for this healthy convolution."""

import time

import torch

image = torch.randn(1, 3, 1024, 1024, device="cuda")
patches = torch.randn(768, 3, 16, 16, device="cuda")
torch.nn.functional.conv2d(image[:, :, :64, :64].contiguous(), patches, stride=16)
torch.cuda.synchronize()
torch.zeros(4, device="cuda")[torch.tensor([99], device="cuda")]  # the culprit
time.sleep(0.5)
torch.nn.functional.conv2d(image, patches, stride=16)  # gets the blame
torch.cuda.synchronize()
