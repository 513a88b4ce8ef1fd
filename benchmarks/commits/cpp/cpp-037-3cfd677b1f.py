import torch
from torch._dispatch.python import enable_python_dispatcher


@torch.ops.aten.square.default.py_impl(torch._C.DispatchKey.CompositeImplicitAutograd)
def marked_square(v):
    return v * v + 100


with torch.inference_mode(), enable_python_dispatcher():
    result = torch.func.functionalize(torch.square)(torch.tensor([3.0]))
assert result.item() == 109, f"the Python decomposition was ignored: {result}"
