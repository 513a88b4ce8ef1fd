"""Runs a project's own command or its test suite, on builds of torch or in whole environments."""
