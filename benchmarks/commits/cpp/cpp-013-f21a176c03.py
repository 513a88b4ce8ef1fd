import torch
from torch._dispatch.python import enable_python_dispatcher

torch._C._functorch._set_vmap_fallback_enabled(False)
rows = torch.arange(6.0).reshape(2, 3)
with enable_python_dispatcher():
    squares = torch.vmap(lambda row: row.square())(rows)
assert torch.equal(squares, rows * rows), squares
