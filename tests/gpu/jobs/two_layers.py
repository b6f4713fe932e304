"""Two convolutions, of which the first can use much workspace. Prints their digests and the peak memory."""

import hashlib
import json

import torch

torch.manual_seed(0)
digests = []
for shape, filters in [((32, 64, 112, 112), (64, 64, 3, 3)), ((8, 32, 28, 28), (48, 32, 3, 3))]:
    result = torch.nn.functional.conv2d(
        torch.randn(shape, device="cuda"), torch.randn(filters, device="cuda"), padding=1
    )
    digests.append(hashlib.sha256(result.cpu().numpy().tobytes()).hexdigest())
print(json.dumps({"digests": digests, "peak": torch.cuda.max_memory_allocated()}))
