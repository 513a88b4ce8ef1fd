import torch


@torch.compile(backend="eager", fullgraph=True)
def cap(vector):
    return torch.where(vector.norm() > 1, vector / vector.norm(), vector)


torch.testing.assert_close(cap(torch.tensor([3.0, 4.0])), torch.tensor([0.6, 0.8]))
