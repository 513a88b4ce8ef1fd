import torch


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, side):
        ctx.save_for_backward(side)
        return side**3

    @staticmethod
    def backward(ctx, upstream):
        return 3 * ctx.saved_tensors[0] ** 2 * upstream


torch.func.grad(Cube.apply)(torch.tensor(2.0))
