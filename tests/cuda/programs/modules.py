"""Mistakes in building and feeding a PyTorch model. usage: modules.py MODE[-fixed]"""

import os
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

FIXED = sys.argv[1].endswith("-fixed")


def within(mib):
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(mib * 2**20 / total)


def fit(model, batches):
    for x in batches:
        model(x).square().mean().backward()
    torch.cuda.synchronize()


def layers(count, width=64):
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(count))).cuda()


def anomaly():
    if not FIXED:
        torch.set_anomaly_enabled(True)
    fit(layers(10), [torch.ones(8, 64, device="cuda")] * 80)


def blocking():
    if not FIXED:
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"  # @blocking
    x = torch.ones(1 << 22, device="cuda")
    for _ in range(20_000):
        x.mul_(1.0001)
    torch.cuda.synchronize()


def attention():
    within(1500)
    mix = nn.MultiheadAttention(64, 8).cuda()
    x = torch.randn(6000, 1, 64, device="cuda")
    mix(x, x, x, need_weights=not FIXED)[0].sum().backward()


def math_attention():
    within(1500)
    x = torch.randn(8, 6000, 16, device="cuda", requires_grad=True)
    x = x[None] if FIXED else x
    nn.functional.scaled_dot_product_attention(x, x, x).sum().backward()


def eager_attention():
    from transformers import AutoModel, LlamaConfig

    within(1500)
    config = LlamaConfig(
        vocab_size=100,
        hidden_size=128,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=8,
    )
    model = AutoModel.from_config(config, attn_implementation="sdpa" if FIXED else "eager").cuda()
    model(torch.randint(100, (1, 4500), device="cuda")).last_hidden_state.sum().backward()


def broadcast_that_fits():
    within(1500)
    broadcast(16_000)


def broadcast(count=400_000):
    wanted = torch.randn(count, device="cuda")
    got = torch.randn(count, 1, device="cuda")
    print(((got.squeeze(1) if FIXED else got) - wanted).abs().mean().item())


def hook():
    model = layers(2, 512)
    outputs = []
    handle = model[0].register_forward_hook(lambda _, __, y: outputs.append(y.detach()))
    if FIXED:
        handle.remove()
    fit(model, [torch.ones(256, 512, device="cuda")] * 200)


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(8, 8)
        self.stages = []  # @stages
        self.stages.append(nn.Linear(8, 8))
        self.scale = torch.ones(8)  # @scale

    def forward(self, x, use_stages):
        x = self.first(x)
        if not use_stages:
            return x * self.scale
        for stage in self.stages:
            x = stage(x)
        return x


def plain_list():
    Mixer().cuda()(torch.ones(4, 8, device="cuda"), use_stages=True)


def plain_tensor():
    Mixer().cuda()(torch.ones(4, 8, device="cuda"), use_stages=False)


def rows():
    x = torch.randn(100_000, 64, device="cuda")
    batches = (batch for (batch,) in DataLoader(TensorDataset(x), 2000))
    fit(layers(2), batches)


class Noise(Dataset):
    def __len__(self):
        return 6000

    def __getitem__(self, index):
        time.sleep(1e-4)
        return torch.rand(64, device="cuda")


def loads_on_device():
    fit(layers(2), DataLoader(Noise(), 400))


def recompiles():
    class Counting(nn.Linear):
        calls = 0

        def forward(self, x):
            self.calls += 0 if FIXED else 1
            for _ in range(20):
                x = super().forward(x).tanh()
            return x

    model = torch.compile(Counting(64, 64).cuda(), backend="eager")
    with torch.no_grad():
        for _ in range(60):
            model(torch.randn(8, 64, device="cuda"))  # @recompiles
    torch.cuda.synchronize()


globals()[sys.argv[1].removesuffix("-fixed").replace("-", "_")]()
