import torch
from torch._decomp import core_aten_decompositions

assert torch.ops.aten.empty_like.default in core_aten_decompositions()
