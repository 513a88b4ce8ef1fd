schema: 1
title: Replace the branch with `torch.where` inside `vmap`
kind: limit
explanation: >-
  Each sample of the batch could take another branch, so `vmap` refuses an `if` or a `while` on a
  tensor.
source: https://pytorch.org/docs/stable/func.ux_limitations
affected: ">=2.0"
signature:
  messages:
    - attempting to use a Tensor in some data-dependent control flow
