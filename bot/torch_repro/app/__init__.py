"""A Report in, a Finding out. It prints nothing."""
