import torch

rows = torch.tensor([[1.0, 2.0], [1.0, 4.0]])
torch.vmap(lambda row: row / row.max().item())(rows)
