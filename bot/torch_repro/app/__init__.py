"""Turns a Report into a Finding. It prints nothing."""
