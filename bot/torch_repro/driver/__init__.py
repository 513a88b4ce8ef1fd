"""Turns probes into attempts."""
