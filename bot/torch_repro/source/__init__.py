"""Pure helpers on Python source and tracebacks."""
