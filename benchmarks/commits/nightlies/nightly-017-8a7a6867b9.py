import torch

assert hasattr(torch.ones(2, 3), "dim_order"), "a tensor cannot tell the order of its dimensions"
