schema: 1
title: State what you know about the value with `torch._check`
kind: pitfall
explanation: >-
  The tracer has to decide a condition on a number that it read from a tensor. `torch._check`
  settles the condition while tracing, and tests it when the graph runs.
source: https://docs.pytorch.org/docs/main/compile/dynamic_shapes_troubleshooting_guardon_errors.html
affected: ">=2.3"
signature:
  messages:
    - Could not guard on data-dependent expression
  uses:
    - torch.export.*
    - "*.item | *.tolist"
