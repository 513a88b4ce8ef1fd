import torch


@torch.compile(backend="eager")
def kind(values):
    return values * 2, torch.is_floating_point(input=values)


kind(torch.ones(2))
