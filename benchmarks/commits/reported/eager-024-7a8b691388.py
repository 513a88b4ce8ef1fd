import torch
from torch.utils.checkpoint import checkpoint

finished = []


def block(values):
    values = values.sin()
    finished.append(True)
    return values


checkpoint(block, torch.ones(2, requires_grad=True), use_reentrant=False).sum().backward()
assert len(finished) == 2, "the block was not run to its end again"
