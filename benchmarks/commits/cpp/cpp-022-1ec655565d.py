import torch

buffer = torch.zeros(6)
before = buffer._version
with torch.inference_mode():
    buffer.resize_(2, 2)
assert buffer._version > before, "resize_ left the version counter unchanged"
