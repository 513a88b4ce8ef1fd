"""Splits a report's text into code, quotes and prose."""
