import torch


@torch.compiler.disable
def convert(table):
    table.data = table.data.double()


@torch.compile(backend="eager")
def widen(table):
    convert(table)
    return table + 1


assert widen(torch.zeros(3)).dtype == torch.float64
