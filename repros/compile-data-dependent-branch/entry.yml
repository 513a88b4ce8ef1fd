schema: 1
title: Replace the branch on a tensor with `torch.where`
kind: limit
explanation: >-
  Dynamo traces without values, so an `if` on a tensor ends the graph. Compute both sides and
  select; `torch.cond` does the same without running both.
source: https://docs.pytorch.org/docs/stable/compile/programming_model.common_graph_breaks.html
affected: ">=2.0"
signature:
  symptoms: [exception, graph_break]
  messages:
    - Data-dependent branching
    - Dynamic control flow is not supported
    - generic_jump TensorVariable
    - Data-dependent jump
