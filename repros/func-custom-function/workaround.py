import torch


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(side):
        return side**3

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs)

    @staticmethod
    def backward(ctx, upstream):
        return 3 * ctx.saved_tensors[0] ** 2 * upstream


assert torch.func.grad(Cube.apply)(torch.tensor(2.0)) == 12
