import torch


def pad(row):
    padded = torch.zeros(3)
    padded[:2] = row
    return padded


torch.vmap(pad)(torch.ones(4, 2))
