"""A DataLoader that starves an OpenCL kernel. usage: torch_loads.py DATA WORKERS"""

import ctypes
import os
import sys
import time

import torch
from torch.utils import data

torch.set_num_threads(1)
ROWS = 160


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Rows(data.Dataset):
    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        spin(0.01)
        return index


class Stream(data.IterableDataset):
    def __iter__(self):
        for index in range(ROWS):
            spin(0.01)
            yield index


def collate(rows, seconds=0.04):
    spin(seconds)
    return rows


# The last three run none of this script's code.
rows, joins = {
    "collate_fn": (range(ROWS), collate),
    "quick": (range(8 * ROWS), lambda rows: collate(rows, 0.003)),
    "__getitem__": (Rows(), None),
    "__iter__": (Stream(), None),
    "subsets": (
        data.Subset(torch.ones(ROWS, 1).expand(-1, 100_000), [torch.zeros(100).long()] * ROWS),
        len,
    ),
    "long-lists": ([[0.5] * 5000] * ROWS, None),
    "short-lists": ([[0.5] * 60] * ROWS, None),
}[sys.argv[1]]
device = ctypes.CDLL(os.path.abspath("libstep.so"))
for _ in data.DataLoader(rows, 4, num_workers=int(sys.argv[2]), collate_fn=joins):
    device.step()
