from fractions import Fraction

import torch

torch.save({"bias": torch.ones(2), "split": Fraction(4, 5)}, "state.pt")
torch.load("state.pt")
