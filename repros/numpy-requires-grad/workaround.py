import torch

assert torch.nn.Linear(2, 3)(torch.ones(2)).detach().numpy().shape == (3,)
