schema: 1
title: Change the parameter under `torch.no_grad()`
kind: pitfall
explanation: >-
  Autograd refuses to record an in-place change of a leaf that requires gradients. An update of
  weights needs no recording; anything else can work on a `clone()`.
affected: ">=2.0"
signature:
  messages:
    - leaf Variable that requires grad is being used in an in-place operation
