import torch

torch.empty(0, 8, 2**61)
