schema: 1
title: Make the target from a batched tensor, with `new_zeros`
kind: pitfall
explanation: >-
  Inside `vmap`, a tensor from `torch.zeros` has no batch dimension, so a batched value does not
  fit into it. `new_zeros` inherits the batch dimension; an out-of-place operation works too.
source: https://pytorch.org/docs/stable/func.ux_limitations
affected: ">=2.0"
signature:
  messages:
    - (self, *extra_args) is not possible because there exists a Tensor `other`
