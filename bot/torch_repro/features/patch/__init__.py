"""Tries a patch on a wheel, without building torch."""
