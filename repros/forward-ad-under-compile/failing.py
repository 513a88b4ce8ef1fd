import torch
from torch.autograd import forward_ad

norm = torch.nn.BatchNorm1d(4)


@torch.compile(backend="eager")
def sensitivity(batch, direction):
    with forward_ad.dual_level():
        result = norm(forward_ad.make_dual(batch, direction))
        return forward_ad.unpack_dual(result).tangent.square().sum()


assert sensitivity(torch.randn(6, 4), torch.randn(6, 4)) > 0
