"""Errors that end a command. Each message names the cause and what to do about it."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch_repro.model.finding import ObstacleKind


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


def cause_of(error: OSError) -> str:
    """Not every error has a `strerror`: copying a folder gives a list of all its failures."""
    if isinstance(error, shutil.Error) and isinstance(error.args[0], list):
        return str(error.args[0][0][2]).partition("] ")[2].partition(":")[0] or str(error)
    return error.strerror or str(error)


@contextmanager
def as_bad_input(problem: str) -> Iterator[None]:
    """Turns an `OSError` into a `BadInputError` that gives the problem and its cause."""
    try:
        yield
    except OSError as error:
        raise BadInputError(f"{problem}: {cause_of(error)}") from error


@contextmanager
def explaining_full_disk() -> Iterator[None]:
    """Any write can meet a full disk, so it is explained once, around the whole command."""
    try:
        yield
    except OSError as error:
        # A temporary folder is chosen by writing to it.
        is_temporary = "No usable temporary directory" in str(error)
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) and not is_temporary:
            raise
        place = f" at {error.filename}" if error.filename else ""
        advice = "Free some room, for instance with `torch-repro builds prune --all`"
        raise ReproError(f"the disk is full{place} ({cause_of(error)})", advice) from error
