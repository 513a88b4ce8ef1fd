import torch

jitter = torch.vmap(lambda row: row + torch.rand(4), randomness="different")
first, second = jitter(torch.zeros(2, 4))
assert not first.equal(second)
