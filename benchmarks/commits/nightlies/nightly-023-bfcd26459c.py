import torch


def nothing(values):
    values.neg()


try:
    torch._dynamo.export(nothing)(torch.ones(2))
except AssertionError as error:
    said = str(error)
assert "NoneType" in said, "the message does not name the type"
