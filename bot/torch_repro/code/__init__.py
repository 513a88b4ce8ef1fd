"""Pure helpers on Python source, logs and tracebacks."""
