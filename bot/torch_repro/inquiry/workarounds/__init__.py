"""What makes a confirmed failure go away, and what that says about where it lies."""
