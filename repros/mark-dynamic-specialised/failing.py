import torch
import torch._dynamo

window = torch.hann_window(8)
samples = torch.ones(8)
torch._dynamo.mark_dynamic(samples, 0)
torch.compile(lambda s: s * window, backend="eager")(samples)
