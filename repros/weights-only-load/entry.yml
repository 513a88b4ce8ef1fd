schema: 1
title: Allow the checkpoint's classes with `safe_globals`
kind: change
explanation: >-
  Since 2.6, `torch.load` defaults to `weights_only=True` and refuses classes that it does not
  know. List those that you trust; `weights_only=False` lets the file run any code.
source: https://pytorch.org/docs/stable/generated/torch.load.html
affected: ">=2.6"
signature:
  messages:
    - Weights only load failed
  traceback:
    - Unsupported global
