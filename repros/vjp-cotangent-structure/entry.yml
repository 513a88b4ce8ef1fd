schema: 1
title: Give the function from `vjp` one cotangent shaped like the output
kind: limit
explanation: >-
  Tangents for `jvp` mirror the inputs, but cotangents for `vjp` mirror the output. It is the
  result of the returned function that mirrors the inputs.
affected: ">=2.0"
signature:
  messages:
    - Expected pytree structure of cotangents to be the same
