import torch


class Scale:
    offset = 273


@torch.compile(backend="eager", fullgraph=True)
def warm(celsius):
    return celsius + Scale.offset


assert warm(torch.zeros(1)).item() == 273
