import torch


def overwrite(v):
    v.data = torch.zeros(4)
    return v.mean()


try:
    torch.func.grad(overwrite)(torch.ones(4))
except RuntimeError as error:
    assert "INTERNAL ASSERT" not in str(error), error  # noqa: PT017
else:
    raise AssertionError("assigning to .data under grad was accepted")
