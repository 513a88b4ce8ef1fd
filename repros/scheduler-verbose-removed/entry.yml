schema: 1
title: Drop `verbose`, and read the rate with `get_last_lr()`
kind: change
explanation: >-
  The learning rate schedulers lost their deprecated `verbose` argument in 2.7.
affected: ">=2.7"
signature:
  messages:
    - got an unexpected keyword argument 'verbose'
  uses:
    - torch.optim.lr_scheduler.*
  traceback:
    - LR.__init__() | LROnPlateau.__init__() | WarmRestarts.__init__() | Scheduler.__init__()
