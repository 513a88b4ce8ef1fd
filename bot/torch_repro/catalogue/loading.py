"""Reads and writes catalogue folders."""

import re
from pathlib import Path

from torch_repro.catalogue.model import DESCRIPTION, FAILING, NAME, WORKAROUND, Description, Entry
from torch_repro.code.syntax import syntax_problem
from torch_repro.code.traits import hides_errors
from torch_repro.errors import BadInputError, cause_of
from torch_repro.files import read_text as read_file
from torch_repro.resources import DATA
from torch_repro.yaml_files import parse_yaml

BUNDLED = DATA / "repros"


def load_folder(folder: Path, url: str | None = None) -> list[Entry]:
    """`url` is the address of the folder itself."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_dir())
    except OSError as error:
        raise BadInputError(f"the catalogue {folder}: {cause_of(error)}") from error
    return [_entry(path, url) for path in paths if not path.name.startswith((".", "_"))]


def save_entry(folder: Path, files: dict[str, str]) -> None:
    try:
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInputError(f"cannot write {folder}: {cause_of(error)}") from error


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise BadInputError(f"{name!r} cannot name an entry: use a-z, 0-9 and single hyphens")


def _entry(folder: Path, url: str | None) -> Entry:
    check_name(folder.name)
    entry = Entry(
        folder.name,
        parse_yaml(Description, read_file(folder / DESCRIPTION), folder / DESCRIPTION),
        _script(folder / FAILING),
        _script(folder / WORKAROUND),
        url and f"{url.rstrip('/')}/{folder.name}",
    )
    if hides_errors(" ".join((entry.workaround, entry.about.title, *entry.about.env))):
        raise BadInputError(f"{folder}: suppress_errors hides a failure, and is no workaround")
    return entry


def _script(path: Path) -> str:
    script = read_file(path)
    if problem := syntax_problem(script):
        raise BadInputError(f"{path}: {problem}")
    return script
