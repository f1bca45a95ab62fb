"""Mistakes that end a PyTorch program, or fill its GPU. usage: mistakes.py MODE"""

import io
import sys

import torch
from torch import nn


def train(most_token=99, most_label=9):
    model = nn.Sequential(nn.Embedding(100, 64), nn.Flatten(), nn.Linear(64 * 8, 10)).cuda()
    for step in range(6):
        tokens = torch.full((32, 8), most_token if step == 5 else 0, device="cuda")
        labels = torch.full((32,), most_label if step == 5 else 0, device="cuda")
        scores = model(tokens)  # @token
        loss = nn.functional.cross_entropy(scores, labels)  # @label
        loss.backward()
        print(loss.item())


def label():
    train(most_label=10)


def token():
    train(most_token=100)


def probability():
    outputs = torch.randn(64, device="cuda") * 5
    loss = nn.functional.binary_cross_entropy(outputs, torch.ones_like(outputs))  # @probability
    print((2 * loss).item())


def index():
    values = torch.randn(64, 8, device="cuda")
    chosen = values[torch.arange(65, device="cuda")]  # @index
    print(chosen.sum().item())


def two_devices():
    layer = nn.Linear(8, 8).cuda()
    layer(torch.ones(8, device="cuda"))
    layer(torch.ones(4, 8))  # @two-devices


def to_numpy():
    torch.ones(8, device="cuda").numpy()  # @to-numpy


class OnDevice(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return torch.ones(4).cuda()  # @worker


def worker():
    torch.ones(8, device="cuda")
    list(torch.utils.data.DataLoader(OnDevice(), num_workers=1))


def other_error():
    torch.ones(8, device="cuda") + torch.ones(9, device="cuda")


def slices(take=lambda states: states[-1]):
    last = []
    for _ in range(60):
        states = torch.randn(64, 128, 512, device="cuda").cumsum(0)  # @slices
        last.append(take(states))
    print(torch.stack(last).mean().item())


def whole_tensors():
    slices(lambda states: states)


def gradient_graphs():
    weights = torch.randn(512, 512, device="cuda")
    for _ in range(400):
        x = torch.randn(512, 512, device="cuda", requires_grad=True)
        (x @ weights).tanh().square().sum().backward(create_graph=True)
    torch.cuda.synchronize()


def within(mib):
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(mib * 2**20 / total)


def fit(model, steps=3):
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _ in range(steps):
        model(torch.randn(64, 1024, device="cuda")).square().mean().backward()
        optimizer.step()


def build(layers):
    return nn.Sequential(*(nn.Linear(1024, 1024, device="cuda") for _ in range(layers)))


def keeps_models():
    within(1000)
    tried = {}
    for seed in range(60):
        tried[seed] = build(4)
        fit(tried[seed])


def keeps_checkpoint():
    within(450)
    model = build(40)
    file = io.BytesIO()
    torch.save(model.state_dict(), file)
    state = torch.load(io.BytesIO(file.getvalue()))
    model.load_state_dict(state)
    fit(model)


def replays():
    within(300)
    frames = []
    for step in range(1000):
        frames.append(torch.ones(512, 512).cuda())
        torch.stack([frames[step * part // 5] for part in range(5)]).sum()


def empties():
    for _ in range(150):
        [torch.ones(size << 20, device="cuda") for size in range(6, 12)]
        torch.cuda.empty_cache()  # @empties


def loops_over_elements():
    weights = torch.randn(16, 16, device="cuda", requires_grad=True)
    for _ in range(12):
        total = 0
        for row in range(128):
            total += (weights[row % 16] * row).tanh().sum()  # @element
        total.backward()
    torch.cuda.synchronize()


globals()[sys.argv[1].replace("-", "_")]()
