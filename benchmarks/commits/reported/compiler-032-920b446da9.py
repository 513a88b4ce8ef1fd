import torch


@torch.compile(backend="eager", fullgraph=True)
def double(values):
    with torch.autograd.graph.disable_saved_tensors_hooks("no hooks here"):
        return values * 2


double(torch.ones(2))
