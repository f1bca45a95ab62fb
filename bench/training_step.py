"""A small PyTorch training step, which the host's speed limits. See rounds.h for its arguments."""

import sys
import time
from pathlib import Path

import torch


def peak_rss_bytes() -> int:
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index("VmHWM:") + 1]) * 1024


layers = [torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)]
model = torch.nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
batch = torch.randn(64, 256, device="cuda")
with open(sys.argv[1]) as requests, open(sys.argv[2], "w") as answers:
    for request in requests:
        steps = int(request.split()[0])
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        each_us = (time.perf_counter() - start) * 1e6 / steps
        print(each_us, peak_rss_bytes(), file=answers, flush=True)
