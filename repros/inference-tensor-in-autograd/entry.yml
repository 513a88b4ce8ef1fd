schema: 1
title: Clone a tensor from `inference_mode` before training with it
kind: pitfall
explanation: >-
  Tensors made in inference mode have no version counter, so autograd cannot save them. A clone
  made outside is a normal tensor, as is anything made under `torch.no_grad()`.
affected: ">=2.0"
signature:
  messages:
    - Inference tensors cannot be saved for backward
