"""Plumbing: files, errors, text and cancelling."""
