"""Has gpuwhy attach to its own training loop, twice. usage: attached.py GPUWHY RESULT"""

import ctypes
import os
import subprocess
import sys
import tempfile

import torch

ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1))  # any process may trace it
torch.manual_seed(0)
layers = [torch.nn.Linear(2048, 2048), torch.nn.ReLU(), torch.nn.Linear(2048, 2048)]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
batch = torch.randn(2048, 2048, device="cuda")
kept = []
pid = str(os.getpid())


def step():
    output = model(batch)
    loss = output.square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    kept.append(output[:64].detach().clone())  # @attached-leak
    return loss.item()


for _ in range(50):
    step()
with tempfile.TemporaryDirectory() as first:
    for result in (first, sys.argv[2]):
        attacher = subprocess.Popen([sys.argv[1], "attach", pid, "--duration", "2", "-o", result])
        while attacher.poll() is None:
            step()
        assert attacher.returncode == 0
# CUPTI is free again.
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
    step()
print(sum(event.device_type.name == "CUDA" for event in profile.events()))
