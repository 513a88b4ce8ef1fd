"""Reads a report's Repros, Claims and versions from its text. Pure."""
