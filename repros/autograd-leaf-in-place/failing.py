import torch

gain = torch.nn.Parameter(torch.tensor([5.0]))
gain.clamp_(max=1)
