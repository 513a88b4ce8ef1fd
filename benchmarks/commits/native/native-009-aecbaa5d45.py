import torch

torch._C._functorch._set_vmap_fallback_enabled(False)
torch.vmap(lambda row: torch.bucketize(row, torch.arange(4.0)))(torch.ones(2, 3))
