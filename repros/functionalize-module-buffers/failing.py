import torch
from torch.func import functionalize
from torch.fx.experimental.proxy_tensor import make_fx


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, amounts):
        self.total.add_(amounts)
        return self.total * 2


make_fx(functionalize(Tally()))(torch.ones(3))
