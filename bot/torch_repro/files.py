"""Reads and writes whole files, with errors that name the file."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO
from uuid import uuid4

from torch_repro.errors import BadInputError

# Far above any issue with all its comments. It stops a wrong file before it is read whole.
LARGEST_FILE = 16 * 2**20


def read_text(source: str | Path) -> str:
    """`-` is standard input."""
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {source}: {error.strerror}") from error
    if len(content) > LARGEST_FILE:
        raise BadInputError(f"{source} is larger than the limit of {LARGEST_FILE // 2**20} MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        cause = f"it is binary, or not UTF-8 (at byte {error.start}). Save it as UTF-8"
        raise BadInputError(f"cannot read {source}: {cause}") from error


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A reader finds the old file or the new one, never half of one."""
    # A device or a pipe, such as /dev/stdout, can only be written to.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".{uuid4().hex}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if not in_place:
            with suppress(OSError):
                draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)
