import torch


@torch.compile(backend="eager")
def positions(flags):
    return flags.nonzero()


positions(torch.tensor([0, 1, 1]))
