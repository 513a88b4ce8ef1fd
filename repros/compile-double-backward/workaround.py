import torch

position = torch.tensor([2.0], requires_grad=True)
energy = torch.compile(lambda p: (p**3).sum(), backend="eager")(position)
(force,) = torch.autograd.grad(energy, position, create_graph=True)
force.sum().backward()
assert position.grad.item() == 12
