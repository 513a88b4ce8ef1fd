"""What makes a failure go away, and what that says about where it lies."""
