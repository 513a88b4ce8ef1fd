import torch


def clear_windows(values):
    return (values + 1).unfold(0, 3, 1).zero_()


torch.func.functionalize(clear_windows)(torch.ones(6))
