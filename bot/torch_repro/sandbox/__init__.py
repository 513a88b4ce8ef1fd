"""Runs scripts on a build under limits. It observes, and never judges."""
