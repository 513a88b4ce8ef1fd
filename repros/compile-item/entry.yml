schema: 1
title: Set `capture_scalar_outputs`, so that `.item()` stays in the graph
kind: limit
explanation: >-
  By default, turning a tensor into a Python number ends the graph. With this setting Dynamo
  traces the number as a symbol.
source: https://docs.pytorch.org/docs/stable/compile/programming_model.common_graph_breaks.html
affected: ">=2.1"
signature:
  symptoms: [exception, graph_break]
  messages:
    - Tensor.item
  uses:
    - "*.item | int | float"
