"""Runs out of device memory while holding almost none: gpuwhy python3 pool_fragmentation.py

pool_fragmentation_fixed.py follows the advice.
"""

import torch

percent = torch.cuda.mem_get_info()[0] // 100
# PyTorch keeps this temporary's block, and puts the next two tensors into it.
torch.empty(80 * percent, dtype=torch.uint8, device="cuda")
activations = torch.empty(40 * percent, dtype=torch.uint8, device="cuda")
statistics = torch.zeros(1 << 22, device="cuda")
del activations
gradients = torch.empty(50 * percent, dtype=torch.uint8, device="cuda")
print("the gradients fit")
