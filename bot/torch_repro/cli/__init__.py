"""Arguments and the terminal. It decides nothing."""
