schema: 1
title: Save the state of the original module, not of the compiled wrapper
kind: limit
explanation: >-
  `torch.compile` wraps a module, and the wrapper's keys start with `_orig_mod`. Both share their
  parameters, so the original is always up to date.
affected: ">=2.0"
signature:
  messages:
    - in loading state_dict
  traceback:
    - '"_orig_mod.'
