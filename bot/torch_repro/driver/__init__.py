"""Executes the probes that an inquiry asks for."""
