"""Arguments that several commands share."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torch_repro.errors import BadInputError, cause_of
from torch_repro.files import write_text
from torch_repro.sandbox import SandboxName

if TYPE_CHECKING:
    from torch_repro.builds.local import LocalBuild
    from torch_repro.options import Options


Source = Annotated[
    str,
    typer.Argument(
        metavar="SOURCE",
        help="A report or case file, - for standard input, owner/repo#N or an issue URL.",
    ),
]
JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Also write the result as JSON.")
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Instead of .github/torch-repro.yml."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")]
SandboxChoice = Annotated[
    SandboxName | None,
    typer.Option(help="auto takes Docker if it can, else bubblewrap."),
]
Versions = Annotated[str | None, typer.Option(metavar="A,B,...", help="Try these builds first.")]
NoBisect = Annotated[
    bool, typer.Option("--no-bisect", help="Run only the builds that are tried first.")
]
Good = Annotated[str | None, typer.Option(metavar="BUILD", help="Thought to pass.")]
Bad = Annotated[str | None, typer.Option(metavar="BUILD", help="Thought to fail.")]
Device = Annotated[
    str | None, typer.Option(metavar="cpu|cuda", help="By default, what the script asks for.")
]
WithPython = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="Add this interpreter's own torch as a row. Repeatable."),
]
Python = Annotated[str | None, typer.Option(metavar="3.X", help="Use only this Python.")]
QuotedError = Annotated[
    str | None, typer.Option("--error", metavar="TEXT", help="Look for this error.")
]

EXAMPLES = {
    "python": "a Python such as 3.12",
    "device": "cpu or cuda",
    "package": "the name of a distribution, such as torchmetrics",
}


def options_from(**flags: object) -> "Options":
    from pydantic import ValidationError

    from torch_repro.options import Options
    from torch_repro.validation import A_BUILD, first_problem

    try:
        return Options.model_validate(flags)
    except ValidationError as error:
        problem = first_problem(error)
        flag = str(problem.place[0])
        if flag == "env":
            raise BadInputError(f"--env: {problem.value}: {problem.message}") from error
        expected = EXAMPLES.get(flag, A_BUILD)
        raise BadInputError(f"--{flag}: {problem.value!r} is not {expected}") from error


def local_builds(paths: list[Path] | None) -> list["LocalBuild"]:
    from torch_repro.builds.local import find_local_build

    return [find_local_build(path) for path in paths or ()]


def split_versions(text: str | None) -> list[str]:
    """As people type them: `v2.4, 2.5.1+cpu`."""
    names = (text or "").lower().replace(",", " ").split()
    return [name.removeprefix("v").partition("+")[0] for name in names]


def check_writable(path: Path | None, *inputs: Path | None) -> None:
    """Before the work, not after it. `inputs` are files that it must not replace."""
    if path is None:
        return
    try:
        cause = _why_unwritable(path, [one for one in inputs if one])
    except OSError as error:
        cause = cause_of(error)
    if cause:
        raise BadInputError(f"cannot write {path}: {cause}")


def _why_unwritable(path: Path, inputs: list[Path]) -> str | None:
    if path.is_dir() or not path.parent.is_dir():
        return "it is a folder" if path.is_dir() else f"no folder {path.parent}"
    # A device or a pipe, such as /dev/stdout.
    if path.exists() and not path.is_file():
        return None
    for one in inputs:
        is_link = path.exists() and os.path.exists(one) and path.samefile(one)
        if is_link or path.resolve() == one.resolve():
            return "this command reads or writes that file itself; choose another name"
    # Permissions do not tell: the disk may be read-only.
    with tempfile.NamedTemporaryFile(dir=path.resolve().parent):
        return None


def input_files(source: str, config_file: Path | None) -> list[Path]:
    """The files that a command may read for this SOURCE."""
    from torch_repro.config import DEFAULT_PATHS
    from torch_repro.pipeline.sources import ONE_OF_MANY

    named = ONE_OF_MANY.fullmatch(source)
    files = ["/dev/stdin" if source == "-" else source, *([named["file"]] if named else [])]
    return [*map(Path, files), *([config_file] if config_file else DEFAULT_PATHS)]


def write_json(path: Path | None, text: str) -> None:
    if path:
        write_text(path, text + "\n")
