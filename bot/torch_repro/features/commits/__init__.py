"""From a boundary to the commit behind it."""
