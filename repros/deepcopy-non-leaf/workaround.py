import copy

import torch

layer = torch.nn.Linear(2, 2)
layer.last_output = layer(torch.ones(2)).detach()
assert copy.deepcopy(layer).last_output.equal(layer.last_output)
