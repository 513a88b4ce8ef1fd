schema: 1
title: Set `capture_dynamic_output_shape_ops`
kind: limit
explanation: >-
  By default, an operator whose output shape depends on values, such as `nonzero` or a boolean
  index, ends the graph. With this setting the size becomes a symbol.
affected: ">=2.1"
signature:
  symptoms: [exception, graph_break]
  messages:
    - "dynamic shape operator: aten.nonzero"
    - Operator `aten.nonzero.default`'s output shape depends
