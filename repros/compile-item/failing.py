import torch


@torch.compile(backend="eager")
def repeat(values, times):
    return values * times.item()


repeat(torch.ones(2), torch.tensor(3))
