"""Keeps the names of release 0.1.0 working from their old paths, with a deprecation warning."""
