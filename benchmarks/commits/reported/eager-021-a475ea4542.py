import torch

text = str(torch.fx.symbolic_trace(lambda values: values.neg()).graph)
assert "[#users=1]" in text, "the printed graph has changed"
