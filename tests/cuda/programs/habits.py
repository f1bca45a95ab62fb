"""Habits that cost a PyTorch program time. usage: habits.py MODE"""

import contextlib
import io
import sys
import time

import torch
from torch import nn


def waits(look):
    weights = torch.randn(256, 256, device="cuda")
    for _ in range(500):
        values = torch.randn(64, 256, device="cuda")
        for _ in range(10):
            values = (values @ weights).tanh()
            look(values)
    torch.cuda.synchronize()


def prints():
    with contextlib.redirect_stdout(io.StringIO()):
        waits(lambda values: print(values.sum()))  # @prints


def branches():
    waits(lambda values: 1 if values.sum() > 0 else 0)  # @branches


def fetches():
    waits(lambda values: values.cpu())  # @fetches


def masks():
    waits(lambda values: values[values > 0])  # @masks


def tunes(growth=1):
    model = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3)).cuda()
    torch.backends.cudnn.benchmark = True
    for step in range(12):
        images = torch.randn(8, 3, 64 + growth * step, 64, device="cuda")
        model(images).mean().backward()  # @tunes
    torch.cuda.synchronize()


def tunes_once():
    tunes(0)


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 8 * 60

    def __getitem__(self, index):
        done = time.perf_counter() + 0.0054
        while time.perf_counter() < done:
            pass
        return torch.ones(16)


def starves(workers=1):
    weights = torch.randn(6144, 6144, device="cuda")
    for batch in torch.utils.data.DataLoader(Pictures(), 8, num_workers=workers):  # @starves
        (weights @ weights * batch.cuda().mean()).sum().item()


def feeds():
    starves(5)


def collates(workers=0):
    def collate(indices):
        done = time.perf_counter() + 0.04
        while time.perf_counter() < done:
            pass
        return torch.tensor(indices, dtype=torch.float32)

    weights = torch.randn(6144, 6144, device="cuda")
    loader = torch.utils.data.DataLoader(range(240), 8, num_workers=workers, collate_fn=collate)
    for batch in loader:
        (weights @ weights * batch.cuda().mean()).sum().item()


def collates_in_a_worker():
    collates(1)


globals()[sys.argv[1].replace("-", "_")]()
