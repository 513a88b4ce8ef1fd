rules:
  unpinned-uses:
    config:
      policies:
        actions/*: hash-pin
        # A placeholder, which `init` fills in.
        OWNER/torch-repro/*: ref-pin
