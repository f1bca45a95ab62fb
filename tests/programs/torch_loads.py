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
for _ in torch.utils.data.DataLoader(Rows(), 4, num_workers=int(sys.argv[2]), collate_fn=collate):
    device.step()
