import torch


@torch.compile(backend="eager")
def widen(table):
    table.data = table.data.double()
    return table + 1


widen(torch.zeros(3))
