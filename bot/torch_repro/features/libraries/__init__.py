"""Searches a library's releases and checkouts, with torch held still."""
