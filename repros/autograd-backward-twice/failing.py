import torch

cell, state = torch.nn.RNNCell(1, 2), torch.zeros(1, 2)
for sample in torch.ones(3, 1, 1):
    state = cell(sample, state)
    state.sum().backward()
