import torch
from torch._decomp import decomposition_table

draw = decomposition_table[torch.ops.aten.normal.float_Tensor]
assert draw(0.5, torch.ones(3)).shape == (3,)
