import torch

torch.searchsorted(torch.empty(6, device="meta"), torch.empty(2, device="meta"))
