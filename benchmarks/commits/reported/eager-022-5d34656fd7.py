import torch
import torch._refs

total = torch.empty((), dtype=torch.int16)
torch._refs.sum(torch.ones(3, dtype=torch.int16), out=total)
