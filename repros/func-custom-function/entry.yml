schema: 1
title: Move the use of `ctx` from `forward` to `setup_context`
kind: limit
explanation: >-
  The transforms of `torch.func` call a custom function's `forward` without a context, so what it
  saves has to be saved in a method of its own.
affected: ">=2.0"
signature:
  messages:
    - it must override the setup_context staticmethod
