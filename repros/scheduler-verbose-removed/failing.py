import torch
from torch.optim.lr_scheduler import ExponentialLR

optimizer = torch.optim.SGD(torch.nn.Linear(2, 1).parameters(), lr=1.0)
ExponentialLR(optimizer, gamma=0.5, verbose=True)
