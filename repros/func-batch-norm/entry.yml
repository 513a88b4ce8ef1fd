schema: 1
title: Switch off the running statistics of batch norm for `torch.func`
kind: limit
explanation: >-
  In training mode batch norm updates its buffers in place, and a transform may not mutate
  captured tensors. Stop tracking them, or call `eval()`.
affected: ">=2.0"
signature:
  messages:
    - attempted to call in-place operation
    - Batch norm got a batched tensor as input while the running_mean
  traceback:
    - batchnorm.py | batch_norm
