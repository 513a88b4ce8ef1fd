"""Events, `/repro` commands, permissions and posting."""
