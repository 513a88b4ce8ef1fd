import torch

with torch._subclasses.FakeTensorMode():
    classes = torch.zeros(2, dtype=torch.long)
    torch.nn.functional.cross_entropy(torch.ones(2, 4), classes, label_smoothing=0.1)
