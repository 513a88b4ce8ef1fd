import torch
from torch._decomp import get_decompositions

assert get_decompositions([torch.ops.aten.addmv]), "addmv has no decomposition"
