schema: 1
title: Keep the forward-mode part out of the compiled region
kind: bug
explanation: >-
  Dynamo's fake tensors cannot carry a tangent through some operators, batch norm among them. Mark
  the function that makes the dual tensors with `torch.compiler.disable`; the code around it is
  still compiled.
source: https://github.com/pytorch/pytorch/issues/139756
affected: ">=2.4"
signature:
  messages:
    - InferenceMode::is_enabled() && self.is_inference()
  uses:
    - torch.compile | torch._dynamo.optimize | *.compile
    - "*make_dual | *jvp | *jacfwd | *hessian"
