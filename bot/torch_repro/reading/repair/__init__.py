"""Makes a script runnable, and lists every change."""
