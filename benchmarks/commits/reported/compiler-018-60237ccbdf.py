import torch

values = torch.linspace(1, 200, 64, dtype=torch.bfloat16)
assert torch.equal(torch.compile(lambda x: x * 1.0037)(values), values * 1.0037)
