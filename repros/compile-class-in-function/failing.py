import torch


@torch.compile(backend="eager", fullgraph=True)
def warm(celsius):
    class Scale:
        offset = 273

    return celsius + Scale.offset


warm(torch.zeros(1))
