import torch

torch._C._functorch._set_vmap_fallback_enabled(False)
torch.vmap(lambda cube: torch.nn.functional.max_pool3d(cube, 2))(torch.ones(2, 1, 4, 4, 4))
