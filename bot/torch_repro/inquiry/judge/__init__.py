"""Gives one attempt its outcome."""
