"""Graph capture: the first cuBLAS handle is created inside a capture, which forbids its allocations; run one
matmul before capturing.
"""

import torch

left = torch.ones(96, 160, device="cuda")
right = torch.ones(160, 48, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    product = left.mm(right)
graph.replay()
print("no failure; expected 160, got", product[0, 0].item())
