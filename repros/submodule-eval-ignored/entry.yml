schema: 1
title: Call `torch._dynamo.reset()` after changing a submodule's mode
kind: bug
explanation: >-
  Nothing checks the `training` flag of submodules again, so the graph that was compiled for
  training is used again. A reset makes the next call compile anew.
source: https://github.com/pytorch/pytorch/issues/105653
affected: ">=2.0,<2.4"
signature:
  symptoms: [wrong_output]
  uses:
    - torch.compile | torch._dynamo.optimize
    - "*.*.eval | *.*.train"
