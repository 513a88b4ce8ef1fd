import torch

assert torch.arange(6).view(2, 3).t().reshape(6).tolist() == [0, 3, 1, 4, 2, 5]
