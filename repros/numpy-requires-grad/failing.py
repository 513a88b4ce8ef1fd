import torch

torch.nn.Linear(2, 3)(torch.ones(2)).numpy()
