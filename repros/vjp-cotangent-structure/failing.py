import torch
from torch.func import vjp

weights = {"scale": torch.ones(3), "shift": torch.zeros(3)}
points = torch.randn(5, 3)
output, pull_back = vjp(lambda w: points * w["scale"] + w["shift"], weights)

pull_back({name: torch.ones_like(value) for name, value in weights.items()})
