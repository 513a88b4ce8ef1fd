"""Tells a bug from a removal, a new check or a stated limit."""
