import torch


@torch.compile
def blank_rows(table, chosen, value):
    return table.index_put([chosen], value)


blank_rows(torch.ones(5, 3), torch.arange(5) > 2, torch.tensor(0.0))
