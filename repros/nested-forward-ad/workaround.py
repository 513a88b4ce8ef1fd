import torch
from torch.autograd.functional import jacobian
from torch.func import jacfwd

angles = torch.tensor([0.3, 1.2])
slope = jacfwd(lambda a: a.sin().sum())
curvature = torch.diag(-angles.sin())

torch.testing.assert_close(jacfwd(slope)(angles), curvature)
torch.testing.assert_close(jacobian(slope, angles, strategy="reverse-mode"), curvature)
