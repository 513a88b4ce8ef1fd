import torch


class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = torch.nn.ModuleList([torch.nn.Tanh()])

    def __getitem__(self, place):
        return self.steps[place]

    def forward(self, values):
        return self[0](values)


torch.compile(Stack(), backend="eager")(torch.ones(2))
