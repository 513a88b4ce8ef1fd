"""What the bot adds to a verdict. No feature imports another."""
