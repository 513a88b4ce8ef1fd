import torch

edges = torch.arange(12.0).reshape(3, 4)
values = torch.tensor([0.5, 6.5, 20.0])
places = torch.vmap(torch.searchsorted)(edges, values)
assert places.tolist() == [1, 3, 4], places
