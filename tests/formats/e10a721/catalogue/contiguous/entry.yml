schema: 1
title: Make it contiguous
kind: bug
explanation: It needs a contiguous tensor.
affected: '>=2.2.2,<2.4.1'
signature:
  messages:
  - the frobnicator expected a contiguous tensor
