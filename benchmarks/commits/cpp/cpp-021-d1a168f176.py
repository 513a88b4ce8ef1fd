import torch

plain = torch.arange(4.0)
packed = torch.quantize_per_tensor(plain, 0.25, 3, torch.quint8)
assert plain.equal(packed) is False
