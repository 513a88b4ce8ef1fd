schema: 1
title: Use the out-of-place form of the operation that changes the saved tensor
kind: pitfall
explanation: >-
  The backward pass needs a tensor that was later changed in place.
  `torch.autograd.set_detect_anomaly(True)` shows which operation saved it.
affected: ">=2.0"
signature:
  messages:
    - needed for gradient computation has been modified by an inplace operation
