import torch

with torch.inference_mode():
    features = torch.ones(1, 3)
head = torch.nn.Linear(3, 1)
head(features.clone()).sum().backward()
assert head.weight.grad.equal(features)
