schema: 1
title: Tell `vmap` how to draw, with `randomness`
kind: limit
explanation: >-
  `vmap` does not guess whether samples share their random numbers. Pass `different` or `same`;
  `jacfwd` takes the argument too.
source: https://pytorch.org/docs/stable/func.ux_limitations
affected: ">=2.0"
signature:
  messages:
    - called random operation while in randomness error mode
