"""Slow PyTorch loops, each of which follows its hint's advice with --fixed.

usage: with_torch.py MODE [--fixed]
"""

import sys
import time

import torch
from timed import FIXED, time_steps
from torch import nn


def perceptron(layers: int, width: int) -> nn.Module:
    return nn.Sequential(*(m for _ in range(layers) for m in (nn.Linear(width, width), nn.ReLU())))


def train(steps: int, model: nn.Module, x: torch.Tensor) -> None:
    time_steps(steps, lambda _: model(x).square().mean().backward(), torch.cuda.synchronize)


def products() -> None:
    if FIXED:
        torch.set_float32_matmul_precision("high")
    train(20, perceptron(4, 4096), torch.randn(4096, 4096))


def anomalies() -> None:
    if not FIXED:
        torch.autograd.set_detect_anomaly(True)
    train(150, perceptron(10, 64), torch.randn(8, 64))


def embedding() -> None:
    table = nn.Embedding(2_000_000, 128, sparse=FIXED)
    optimizer = (torch.optim.SparseAdam if FIXED else torch.optim.Adam)(table.parameters())

    def step(_: int) -> None:
        optimizer.zero_grad()
        table(torch.randint(2_000_000, (256,))).square().sum().backward()
        optimizer.step()

    time_steps(100, step, torch.cuda.synchronize)


def tunes() -> None:
    torch.backends.cudnn.benchmark = not FIXED
    blur = nn.Conv2d(32, 32, 3).requires_grad_(False)
    time_steps(30, lambda i: blur(torch.randn(8, 32, 128, 128 + 2 * i)), torch.cuda.synchronize)


def reads() -> None:
    parts = [torch.randn(4096) for _ in range(100)]

    def step(_: int) -> float:
        if FIXED:
            return float(torch.stack([part.norm() for part in parts]).sum().item())
        return float(sum(part.norm().item() for part in parts))

    time_steps(300, step, torch.cuda.synchronize)


class Store:
    def __len__(self) -> int:
        return 8 * 102

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.001)  # stands for a request over a network
        return torch.ones(4096, device="cpu")


def starves() -> None:
    torch.set_default_device("cpu")
    model = perceptron(8, 4096).cuda()
    batches = iter(torch.utils.data.DataLoader(Store(), 8, num_workers=8 if FIXED else 0))
    time_steps(100, lambda _: model(next(batches).cuda()).sum().backward(), torch.cuda.synchronize)


torch.set_default_device("cuda")
globals()[sys.argv[1]]()
