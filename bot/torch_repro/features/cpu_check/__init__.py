"""Tells whether a failure on a GPU needs one."""
