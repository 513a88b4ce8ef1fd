import torch
from torch.func import functional_call, functionalize
from torch.fx.experimental.proxy_tensor import make_fx


class Tally(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, amounts):
        self.total.add_(amounts)
        return self.total * 2


module = Tally()


def stateless(buffers, amounts):
    return functional_call(module, buffers, (amounts,))


graph = make_fx(functionalize(stateless))(dict(module.named_buffers()), torch.ones(3))
assert "aten.add_" not in graph.code
