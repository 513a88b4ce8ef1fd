import torch

torch.vmap(lambda row: row + torch.rand(4))(torch.zeros(2, 4))
