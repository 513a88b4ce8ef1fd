schema: 1
title: Change the dtype of `.data` in a function that is not compiled
kind: bug
explanation: >-
  Dynamo traces an assignment to `.data` as `set_`, which cannot change the dtype. Eager mode can.
source: https://github.com/pytorch/pytorch/issues/152162
affected: ">=2.2,<2.9"
signature:
  messages:
    - Could not set tensor of type
  uses:
    - torch.compile | torch._dynamo.optimize
    - "*.data"
