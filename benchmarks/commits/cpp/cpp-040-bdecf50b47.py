import torch

empty = torch.ones(0, 2, 3, 4, 4)
pooled = torch.vmap(lambda images: torch.nn.functional.avg_pool2d(images, 2))(empty)
assert pooled.numel() == 0, pooled.shape
