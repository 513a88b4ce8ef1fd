import torch
from torch.func import vjp

weights = {"scale": torch.ones(3), "shift": torch.zeros(3)}
points = torch.randn(5, 3)
output, pull_back = vjp(lambda w: points * w["scale"] + w["shift"], weights)

(gradients,) = pull_back(torch.ones_like(output))
torch.testing.assert_close(gradients["scale"], points.sum(0))
