import torch
from torch.autograd.functional import jacobian
from torch.func import jacfwd

angles = torch.tensor([0.3, 1.2])
slope = jacfwd(lambda a: a.sin().sum())
jacobian(slope, angles, vectorize=True, strategy="forward-mode")
