"""Makes whole scripts from a report's code blocks, and ranks them."""
