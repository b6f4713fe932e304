"""The jobs of checking.py: a product with a 4 GB result, and a convolution of 1x256x3072x3072."""

import json
import resource
import statistics
import sys
import time

import torch


def seconds(work):
    times = []
    for _ in range(21):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def scan():
    thin = torch.randn(45056, 16, device="cuda", dtype=torch.bfloat16)
    result = thin @ thin.T
    other = torch.empty_like(result)
    return {
        "bytes": result.nbytes,
        "call": seconds(lambda: torch.mm(thin, thin.T, out=result)),
        "copy": seconds(lambda: other.copy_(result)),
    }


def convolution():
    options = {"device": "cuda", "dtype": torch.bfloat16}
    image = torch.randn(1, 3072, 3072, 256, **options).permute(0, 3, 1, 2)
    torch.nn.functional.conv2d(image, torch.randn(256, 3, 3, 256, **options).permute(0, 3, 1, 2), padding=1)
    torch.cuda.synchronize()
    return {"bytes": image.nbytes, "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000}


print(json.dumps({"scan": scan, "convolution": convolution}[sys.argv[1]]()))
