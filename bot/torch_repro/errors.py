"""Errors that end a command. Each message names the cause and what to do about it."""


class ReproError(Exception):
    """The bot could not work at all."""

    exit_code = 1


class BadInputError(ReproError):
    """A report, an argument or the config is wrong."""

    exit_code = 2
