schema: 1
title: Pass the module's buffers as inputs, through `functional_call`
kind: limit
explanation: >-
  `functionalize` removes mutations of inputs and intermediates only. Buffers, such as the
  statistics of batch norm, are captured state, so they have to become inputs first.
affected: ">=2.0"
signature:
  messages:
    - mutating a non-functional tensor with a functional tensor
  uses:
    - "*functionalize"
