import torch

program = torch._export.export(lambda values, step: values + step, (torch.ones(2), 3))
program(torch.ones(2), 4)
