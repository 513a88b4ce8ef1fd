import torch


class Noisy(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.noise = torch.nn.Dropout(0.9)

    def forward(self, signal):
        return self.noise(signal)


net, signal = Noisy(), torch.ones(50)
fast = torch.compile(net, backend="aot_eager")
fast(signal)

net.noise.eval()
torch.testing.assert_close(fast(signal), signal)
