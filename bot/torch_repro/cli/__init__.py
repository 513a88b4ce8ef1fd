"""Arguments, config, progress and wiring."""
