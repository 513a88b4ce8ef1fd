rules:
  unpinned-uses:
    config:
      policies:
        # Tags keep the example readable; docs/action.md advises pinning to commits.
        actions/*: ref-pin
        OWNER/torch-repro/*: ref-pin
