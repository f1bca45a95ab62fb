"""Profiles regions from inside, with no wait of its own, and prints their kernels."""

import json

import gpuwhy
import torch

x = torch.ones(4096, 4096, device="cuda", dtype=torch.half)
for _ in range(7):
    x @ x
    x.neg_()
profiles = []
for products, negations in ((5, 3), (0, 20_000), (2, 0)):
    with gpuwhy.profile() as profile:
        for _ in range(products):
            x @ x
        for _ in range(negations):
            x.neg_()
    x.neg_()
    profiles.append([[k["calls"], k["timed_calls"], k["total_ns"]] for k in profile.kernels])
print(json.dumps(profiles))
