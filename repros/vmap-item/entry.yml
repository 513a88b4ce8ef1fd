schema: 1
title: Keep the value as a tensor inside `vmap`
kind: limit
explanation: >-
  Under `vmap` one tensor stands for the whole batch, so it has no single Python number. Use
  tensor operations in place of `.item()`, `int()` and `float()`.
source: https://pytorch.org/docs/stable/func.ux_limitations
affected: ">=2.0"
signature:
  messages:
    - It looks like you're calling .item() on a Tensor
  uses:
    - "*.item | int | float"
