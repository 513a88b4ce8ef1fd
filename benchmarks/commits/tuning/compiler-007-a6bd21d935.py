import torch

layer = torch.nn.Sequential(torch.nn.LazyLinear(3), torch.nn.ReLU())
torch.compile(layer, backend="eager", fullgraph=True)(torch.ones(2, 5))
