import torch

torch.jit.script(torch.nn.Conv1d(1, 2, 3))
