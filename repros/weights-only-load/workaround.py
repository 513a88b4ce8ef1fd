from fractions import Fraction

import torch

torch.save({"bias": torch.ones(2), "split": Fraction(4, 5)}, "state.pt")
with torch.serialization.safe_globals([Fraction]):
    state = torch.load("state.pt")
assert state["split"] == Fraction(4, 5)
