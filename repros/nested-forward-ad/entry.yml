schema: 1
title: Take both derivatives with `torch.func`, or one of them in reverse mode
kind: limit
explanation: >-
  `torch.autograd.forward_ad` has a single dual level, and `torch.autograd.functional` uses it up
  in forward mode. The transforms of `torch.func` nest freely among themselves.
affected: ">=2.0"
signature:
  messages:
    - Nested forward mode AD is not supported
