schema: 1
title: Capture the model with `torch.export`
kind: change
explanation: >-
  `torch.jit.script` is gone from 2.16. An exported program can be saved and loaded too, but it is
  traced from example inputs, so it keeps no Python control flow.
affected: ">=2.16"
signature:
  messages:
    - module 'torch.jit' has no attribute 'script'
