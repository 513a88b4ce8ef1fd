import torch


def scaled(v):
    return (v * torch.tensor([v, v])).sum()


slope = torch.func.grad(scaled)(torch.tensor(3.0))
assert slope.item() == 6.0, slope
