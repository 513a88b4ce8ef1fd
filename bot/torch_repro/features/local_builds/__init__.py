"""Runs the script in an environment of the user's own."""
