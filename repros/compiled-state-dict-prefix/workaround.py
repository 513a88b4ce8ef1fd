import torch

layer = torch.nn.Linear(2, 2)
fast = torch.compile(layer, backend="eager")
restored = torch.nn.Linear(2, 2)
restored.load_state_dict(layer.state_dict())
assert restored.weight.equal(fast.weight)
