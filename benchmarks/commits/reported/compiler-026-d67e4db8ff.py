import torch


@torch.compile
def as_complex(pairs):
    return torch.view_as_complex(pairs.clone(memory_format=torch.contiguous_format))


as_complex(torch.ones(2, 6).t())
