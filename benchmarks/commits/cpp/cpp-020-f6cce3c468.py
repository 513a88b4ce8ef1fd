import torch


class Shaped(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return 2 if "dim" in str(op) else (7, 1) if "stride" in str(op) else (4, 7)


t = torch.Tensor._make_wrapper_subclass(Shaped, (4, 7), dispatch_sizes_strides_policy="sizes")
layout = (tuple(t.size()), t.stride())
assert layout == ((4, 7), (7, 1)), layout
