"""Which probes to run next, and what their results mean. Pure."""
