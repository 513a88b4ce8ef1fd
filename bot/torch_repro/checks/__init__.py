"""The judge: it reads behaviours, compares them, and lets the report pick one. Pure."""
