import torch


def pad(row):
    padded = row.new_zeros(3)
    padded[:2] = row
    return padded


assert torch.vmap(pad)(torch.ones(4, 2))[0].tolist() == [1, 1, 0]
