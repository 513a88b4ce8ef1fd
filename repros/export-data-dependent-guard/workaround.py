import torch


class Average(torch.nn.Module):
    def forward(self, total, count):
        n = count.item()
        torch._check(n > 0)
        return total / n if n > 0 else total * 0


program = torch.export.export(Average(), (torch.ones(2), torch.tensor(4)))
assert program.module()(torch.ones(2), torch.tensor(2)).tolist() == [0.5, 0.5]
