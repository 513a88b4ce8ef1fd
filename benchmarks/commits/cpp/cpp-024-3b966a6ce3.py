import torch

weight = torch.tensor(2.0, requires_grad=True)
loss = weight * (1 + 3j)
try:
    loss.backward()
except RuntimeError:
    pass
else:
    raise AssertionError("backward made up a gradient for a complex loss")
