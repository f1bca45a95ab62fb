"""pool_fragmentation.py, with PyTorch told to let its blocks expand."""

import os

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"  # before PyTorch reads it

import torch

percent = torch.cuda.mem_get_info()[0] // 100
# PyTorch keeps this temporary's block, and puts the next two tensors into it.
torch.empty(80 * percent, dtype=torch.uint8, device="cuda")
activations = torch.empty(40 * percent, dtype=torch.uint8, device="cuda")
statistics = torch.zeros(1 << 22, device="cuda")
del activations
gradients = torch.empty(50 * percent, dtype=torch.uint8, device="cuda")
print("the gradients fit")
