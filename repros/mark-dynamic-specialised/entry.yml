schema: 1
title: Use `maybe_mark_dynamic` for a size that the code may fix
kind: limit
explanation: >-
  `mark_dynamic` is a promise that the size stays symbolic, and compiling fails if the code ties
  it to a constant. `maybe_mark_dynamic` is only a hint.
source: https://github.com/pytorch/pytorch/issues/148040
affected: ">=2.1"
signature:
  messages:
    - Constraints violated
  traceback:
    - to be a constant
  uses:
    - "*.mark_dynamic"
