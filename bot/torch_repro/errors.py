"""Errors that end a command. Each message names the cause and what to do about it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch_repro.finding import ObstacleKind


class ReproError(Exception):
    """The bot could not work at all."""

    exit_code = 1

    def __init__(self, cause: str = "", advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause, self.advice = cause, advice


class BadInputError(ReproError):
    """A report, an argument or the config is wrong."""

    exit_code = 2


class ObstacleError(ReproError):
    """One build cannot run the script. An inquiry records that and goes on."""

    def __init__(self, kind: "ObstacleKind", subject: str) -> None:
        super().__init__(subject)
        self.kind = kind
        self.subject = subject
