import torch

outer, inner = torch.nn.Module(), torch.nn.Module()
outer.inner = inner
inner.gain = torch.nn.Parameter(torch.ones(2))
inner.forward = lambda values: values * inner.gain
outer.forward = lambda values: outer.inner(values).relu()
torch.compile(outer, backend="eager", fullgraph=True)(torch.ones(2))
