import torch

torch.take(torch.empty(4, device="meta"), torch.empty(2, dtype=torch.long, device="meta"))
