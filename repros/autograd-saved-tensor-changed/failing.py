import torch

logits = torch.zeros(2, requires_grad=True)
odds = logits.exp()
odds += 1
odds.sum().backward()
