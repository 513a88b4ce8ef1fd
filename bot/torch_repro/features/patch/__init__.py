"""Tries a patch on a wheel, without compiling."""
