import torch

torch.vmap(lambda n: n // 2 if n % 2 == 0 else 3 * n + 1)(torch.tensor([6, 7]))
