import torch


@torch.compile(backend="eager", fullgraph=True)
def cap(vector):
    if vector.norm() > 1:
        return vector / vector.norm()
    return vector


cap(torch.tensor([3.0, 4.0]))
