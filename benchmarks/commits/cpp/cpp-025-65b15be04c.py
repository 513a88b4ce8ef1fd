import torch

hybrid = torch.ones(2, 3, 4).to_sparse(1)
hybrid.zero_()
split = (hybrid.sparse_dim(), hybrid.dense_dim())
assert split == (1, 2), split
