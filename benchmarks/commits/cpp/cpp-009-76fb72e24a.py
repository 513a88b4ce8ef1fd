import contextlib

import torch

ragged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])
with torch.profiler.profile(record_shapes=True) as profile, contextlib.suppress(RuntimeError):
    torch.cat([ragged, ragged])
assert "aten::cat" in [event.name for event in profile.events()]
