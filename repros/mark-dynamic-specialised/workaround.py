import torch
import torch._dynamo

window = torch.hann_window(8)
samples = torch.ones(8)
torch._dynamo.maybe_mark_dynamic(samples, 0)
assert torch.compile(lambda s: s * window, backend="eager")(samples).equal(window)
