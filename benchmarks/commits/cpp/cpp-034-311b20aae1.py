import cmath

import torch

power = torch.tensor([0.5 + 1j], requires_grad=True)
result = torch.tensor([-2.0]) ** power
result.backward(torch.ones_like(result))
expected = ((-2) ** (0.5 + 1j) * cmath.log(-2)).conjugate()
assert abs(power.grad.item() - expected) < 1e-4, power.grad
