"""From a boundary to the commit behind it: what to run, and what the runs prove."""
