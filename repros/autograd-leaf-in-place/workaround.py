import torch

gain = torch.nn.Parameter(torch.tensor([5.0]))
with torch.no_grad():
    gain.clamp_(max=1)
assert gain.item() == 1
