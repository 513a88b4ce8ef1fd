import torch
from torch.func import grad

norm = torch.nn.BatchNorm1d(2)
grad(lambda batch: norm(batch).relu().sum())(torch.randn(5, 2))
