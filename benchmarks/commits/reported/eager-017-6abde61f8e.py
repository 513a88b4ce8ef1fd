import torch
from torch.fx.experimental.proxy_tensor import make_fx

make_fx(lambda square: torch.linalg.eigh(square)[0], tracing_mode="symbolic")(torch.eye(3))
