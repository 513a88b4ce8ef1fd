"""Text to candidate scripts and to what the reporter claims. Pure."""
