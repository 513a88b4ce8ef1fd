"""The server through which a coding agent uses the bot."""
