import torch

z = torch.complex(torch.zeros(3), torch.ones(3))
z.copy_(z.conj())
assert z.imag.tolist() == [-1.0, -1.0, -1.0], z
