import torch

rows = torch.tensor([[1.0, 2.0], [1.0, 4.0]])
assert torch.vmap(lambda row: row / row.max())(rows).tolist() == [[0.5, 1], [0.25, 1]]
