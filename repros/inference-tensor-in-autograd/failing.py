import torch

with torch.inference_mode():
    features = torch.ones(1, 3)
torch.nn.Linear(3, 1)(features).sum().backward()
