import torch

ones = torch.ones(2, 3, 3)
target = torch.full((2, 3, 3), float("nan"))
torch.baddbmm(ones, ones, ones, beta=0, out=target)
assert (target == 3).all(), target
