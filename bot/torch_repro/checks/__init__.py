"""Gives one attempt its outcome. Each symptom has one file. Pure."""
