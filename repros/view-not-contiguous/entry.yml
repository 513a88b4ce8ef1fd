schema: 1
title: Use `reshape` in place of `view`
kind: pitfall
explanation: >-
  `view` never copies, and after a transpose or a slice the strides may not allow the new shape.
  `reshape` copies when it has to.
affected: ">=2.0"
signature:
  messages:
    - view size is not compatible with input tensor's size and stride
  uses:
    - "*.view"
