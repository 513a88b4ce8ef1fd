import torch

torch.bug("2.1.0", "2.4.0")
