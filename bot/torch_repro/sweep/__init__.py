"""Many reports: scheduling, resuming, rechecks, posting and the page."""
