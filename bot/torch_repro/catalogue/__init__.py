"""Known failures, each with a script that shows it and a script that gets round it."""
