import torch

logits = torch.zeros(2, requires_grad=True)
odds = logits.exp()
odds = odds + 1
odds.sum().backward()
assert logits.grad.tolist() == [1, 1]
