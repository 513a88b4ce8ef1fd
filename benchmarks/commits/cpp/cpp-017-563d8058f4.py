import torch

try:
    pooled = torch.nn.functional.max_pool1d(torch.ones(1, 2, 3), kernel_size=4, stride=2)
except RuntimeError:
    pass
else:
    raise AssertionError(f"a window wider than the input gave shape {pooled.shape}")
