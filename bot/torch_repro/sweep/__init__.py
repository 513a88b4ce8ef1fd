"""Many reports at once: what is kept about each, and the report for maintainers."""
