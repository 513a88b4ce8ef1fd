import torch


def halves(values):
    yield from [values / 2, values / 4]


@torch.compile(backend="eager", fullgraph=True)
def total(values):
    for half in halves(values):
        values = values + half
    return values


total(torch.ones(2))
