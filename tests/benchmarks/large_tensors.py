"""The jobs of checking.py: a product with a 4 GB result, and a convolution of 1x256x3072x3072."""

import concurrent.futures
import json
import pathlib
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


def resident_mb():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def convolution():
    options = {"device": "cuda", "dtype": torch.bfloat16}
    image = torch.randn(1, 3072, 3072, 256, **options).permute(0, 3, 1, 2)
    weight = torch.randn(256, 3, 3, 256, **options).permute(0, 3, 1, 2)
    # The first call loads cuDNN, so the second is the one to capture and to watch the memory during.
    torch.nn.functional.conv2d(image, weight, padding=1).sum().item()
    samples = [resident_mb()]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        call = pool.submit(lambda: torch.nn.functional.conv2d(image, weight, padding=1).sum().item())
        while concurrent.futures.wait([call], timeout=0.005).not_done:
            samples.append(resident_mb())
        call.result()
    return {"bytes": image.nbytes, "added_mb": round(max(samples) - samples[0], 1)}


print(json.dumps({"scan": scan, "convolution": convolution}[sys.argv[1]]()))
