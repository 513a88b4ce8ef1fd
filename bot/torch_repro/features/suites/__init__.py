"""Runs a project's test suite on two builds, and makes a report of each cause of failure."""
