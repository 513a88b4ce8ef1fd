schema: 1
title: Compile with `backend="eager"` where gradients are differentiated again
kind: limit
explanation: >-
  AOTAutograd compiles the backward pass as one opaque step, which has no derivative of its own.
  Gradient penalties and Hessians need the uncompiled backward pass.
affected: ">=2.0"
signature:
  messages:
    - does not currently support double backward
