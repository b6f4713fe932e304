"""Two products that miss the tensor cores: fp32 without TF32, and bf16 with a vocabulary of 50,257.

With the argument `fixed`, it allows TF32 and pads the vocabulary.
"""

import sys

import torch

is_fixed = "fixed" in sys.argv
torch.backends.cuda.matmul.allow_tf32 = is_fixed
hidden = torch.randn(2048, 768, device="cuda", dtype=torch.bfloat16)
head = torch.randn(50304 if is_fixed else 50257, 768, device="cuda", dtype=torch.bfloat16)
square = torch.randn(4096, 4096, device="cuda")
for _ in range(3):
    torch.nn.functional.linear(hidden, head)
    square @ square
torch.cuda.synchronize()
