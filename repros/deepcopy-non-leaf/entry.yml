schema: 1
title: Detach the tensors that a module keeps before copying it
kind: pitfall
explanation: >-
  `deepcopy` cannot copy a tensor that has autograd history. A module that stores an activation,
  or a weight computed in a hook, holds one.
affected: ">=2.0"
signature:
  messages:
    - Only Tensors created explicitly by the user (graph leaves) support the deepcopy
