import torch


class Average(torch.nn.Module):
    def forward(self, total, count):
        n = count.item()
        return total / n if n > 0 else total * 0


torch.export.export(Average(), (torch.ones(2), torch.tensor(4)))
