import torch
from torch._subclasses import FakeTensorMode

with FakeTensorMode():
    source = torch.ones(4, requires_grad=True)
    slots = torch.zeros(4, dtype=torch.long)
    product = torch.ones(2).scatter_reduce(0, slots, source, "prod")
    (gradient,) = torch.autograd.grad(product.sum(), source)
assert gradient.shape == (4,), gradient.shape
