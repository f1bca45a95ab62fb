"""A DataLoader that starves an OpenCL kernel. usage: torch_loads.py SLOW_PART WORKERS"""

import ctypes
import os
import sys
import time

import torch

torch.set_num_threads(1)


def spin(part, seconds):
    end = time.thread_time() + seconds
    while part == sys.argv[1] and time.thread_time() < end:
        pass


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 160

    def __getitem__(self, index):
        spin("__getitem__", 0.01)
        return index


def collate(rows):
    spin("collate_fn", 0.04)
    return rows


device = ctypes.CDLL(os.path.abspath("libstep.so"))
# With lists of numbers, the loader runs none of this script's code.
lengths = {"long-lists": 5000, "short-lists": 60}
rows, joins = Rows(), collate
if sys.argv[1] in lengths:
    rows, joins = [[0.5] * lengths[sys.argv[1]]] * 160, None
for _ in torch.utils.data.DataLoader(rows, 4, num_workers=int(sys.argv[2]), collate_fn=joins):
    device.step()
