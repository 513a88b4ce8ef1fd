schema: 1
title: Call `detach()` before `numpy()`
kind: pitfall
explanation: >-
  NumPy cannot record gradients, so torch wants the loss of the history to be explicit.
affected: ">=2.0"
signature:
  messages:
    - Can't call numpy() on Tensor that requires grad
