import torch

layer = torch.nn.Linear(2, 2)
fast = torch.compile(layer, backend="eager")
torch.nn.Linear(2, 2).load_state_dict(fast.state_dict())
