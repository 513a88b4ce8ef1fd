"""Reads and writes whole files, with errors that name the file, and finds the bundled ones."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

import yaml

from torch_repro.util.errors import BadInputError, as_bad_input, cause_of

# Far above any issue with all its comments. It stops a wrong file before it is read whole.
LARGEST_FILE = 16 * 2**20

# Links to the top-level folders in a checkout, and real folders in a wheel.
DATA = Path(__file__).parents[1] / "data"


def read_text(source: str | Path, most_bytes: int | None = LARGEST_FILE) -> str:
    """`-` is standard input."""
    with (
        as_bad_input(f"cannot read {source}"),
        sys.stdin.buffer if source == "-" else Path(source).open("rb") as file,
    ):
        content = file.read(most_bytes + 1 if most_bytes else -1)
    if most_bytes and len(content) > most_bytes:
        raise BadInputError(f"{source} is larger than the limit of {most_bytes // 2**20} MB")
    # Late, so that `--help` stays quick.
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def yml_or_yaml(path: Path) -> Path:
    """Returns this `.yml` file, or the one beside it that ends in `.yaml`."""
    other = path.with_suffix(".yaml")
    if path.exists() and other.exists():
        raise BadInputError(f"both {path} and {other} exist", "Keep one of them")
    return other if other.exists() else path


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A reader finds the old file or the new one, never half of one."""
    # A device or a pipe, such as /dev/stdout, can only be written to.
    in_place = path.exists() and not path.is_file()
    target = path if in_place else path.resolve()
    draft = target if in_place else target.with_name(f".{uuid4().hex}.part")
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            if not in_place and target.exists():
                shutil.copymode(target, draft)
            yield file
        if not in_place:
            draft.replace(target)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {cause_of(error)}") from error
    finally:
        if not in_place:
            with suppress(OSError):
                draft.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def environment_data(name: str) -> Any:
    """Loads `environments/<name>.yml`."""
    loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    return yaml.load((DATA / "environments" / f"{name}.yml").read_bytes(), loader)
