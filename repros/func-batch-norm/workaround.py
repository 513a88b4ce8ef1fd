import torch
from torch.func import grad, replace_all_batch_norm_modules_

norm = replace_all_batch_norm_modules_(torch.nn.BatchNorm1d(2))
assert grad(lambda batch: norm(batch).relu().sum())(torch.randn(5, 2)).shape == (5, 2)
