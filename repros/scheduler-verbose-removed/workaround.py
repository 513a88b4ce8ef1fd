import torch
from torch.optim.lr_scheduler import ExponentialLR

optimizer = torch.optim.SGD(torch.nn.Linear(2, 1).parameters(), lr=1.0)
schedule = ExponentialLR(optimizer, gamma=0.5)
optimizer.step()
schedule.step()
assert schedule.get_last_lr() == [0.5]
