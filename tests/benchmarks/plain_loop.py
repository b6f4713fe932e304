"""A job of checking.py: one of ResNet-50's convolutions in an event-timed loop. Prints its microseconds."""

import json

import torch

options = {"device": "cuda", "dtype": torch.bfloat16}
image = torch.randn(128, 56, 56, 64, **options).uniform_(-1, 1).permute(0, 3, 1, 2)
weight = torch.randn(64, 3, 3, 64, **options).uniform_(-1, 1).permute(0, 3, 1, 2)
start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
for runs in (5, 100):
    start.record()
    for _ in range(runs):
        torch.nn.functional.conv2d(image, weight, padding=1)
    stop.record()
    stop.synchronize()
print(json.dumps({"us": start.elapsed_time(stop) * 1000 / runs}))
