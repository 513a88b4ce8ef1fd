"""Suggests labels, and names earlier issues with the same failure."""
