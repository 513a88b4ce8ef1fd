"""Shrinks a script while the same failure holds."""
