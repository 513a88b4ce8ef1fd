"""Finds what makes a failure go away, and the compiler stage in which it lies."""
