"""Reads what the reporter says goes wrong, and on which versions."""
