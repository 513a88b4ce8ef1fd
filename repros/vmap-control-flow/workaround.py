import torch

step = torch.vmap(lambda n: torch.where(n % 2 == 0, n // 2, 3 * n + 1))
assert step(torch.tensor([6, 7])).tolist() == [3, 22]
