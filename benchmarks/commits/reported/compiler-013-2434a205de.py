import torch


@torch.compile(backend="eager", fullgraph=True)
def first_or_zero(values):
    parts = [values.cos()]
    is_empty = not parts
    return values * 0 if is_empty else parts[0]


first_or_zero(torch.ones(2))
