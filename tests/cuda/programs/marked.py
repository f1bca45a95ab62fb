"""Warms up, then starts the profiler and trains inside NVTX ranges."""

import torch

torch.manual_seed(0)
model = torch.nn.Linear(4096, 4096, bias=False).cuda().half()
inputs = torch.ones(4096, 4096, device="cuda", dtype=torch.half)


def step():
    with torch.cuda.nvtx.range("forward"):
        outputs = model(inputs)
    with torch.cuda.nvtx.range("backward"):
        outputs.backward(inputs)
    model.zero_grad()
    torch.cuda.nvtx.mark("stepped")


for _ in range(7):
    step()
torch.cuda.synchronize()
torch.cuda.profiler.start()
for _ in range(20):
    step()
torch.cuda.synchronize()
torch.cuda.profiler.stop()
step()
print(model(inputs).float().sum().item())
