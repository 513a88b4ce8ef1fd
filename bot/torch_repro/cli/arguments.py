"""Arguments that several commands share."""

import inspect
import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from pydantic import ValidationError

from torch_repro.app.config import DEFAULT_PATHS, load_config
from torch_repro.github.sources import ONE_OF_MANY
from torch_repro.model.config import Config, SandboxName, history_source
from torch_repro.model.finding import Verdict
from torch_repro.model.options import Options
from torch_repro.model.patch import Patch
from torch_repro.util.errors import BadInputError, as_bad_input
from torch_repro.util.files import LARGEST_FILE, has_content
from torch_repro.util.values import A_BUILD, did_you_mean, first_problem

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
# A Finding or a list of them, a suite's result, or what `extract` has read.
JSON_SIGN = rb'\s*(?:\[\s*\]\s*$|\[?\s*\{\s*"(?:schema|script)":.*"(?:verdict|breakages|claim)":)'
Named = Annotated[
    list[str] | None,
    typer.Option("--with", metavar="NAME", help="An extra, a group, a file or a package."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")]
SandboxChoice = Annotated[
    SandboxName | None,
    typer.Option(help="auto takes Docker if it can, else bubblewrap."),
]
Device = Annotated[
    str | None, typer.Option(metavar="cpu|cuda", help="By default, what the script asks for.")
]
Python = Annotated[str | None, typer.Option(metavar="3.X", help="Use only this Python.")]
Env = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME=VALUE", help="Set this for the script. Repeatable."),
]
Package = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Search this library's releases, with torch held still."),
]
History = Annotated[
    str | None,
    typer.Option(metavar="PATH_OR_URL", help="The git repository of torch, or of the library."),
]

EXAMPLES = {
    "python": "a Python such as 3.12",
    "device": "cpu or cuda",
    "patch": "a file, a URL or owner/repo#N",
    "package": "the name of a distribution, such as torchmetrics",
}

# Apart from 1 and 2, which say that the command itself failed.
FAIL_ON_STATUS = 3


def options_from(**flags: object) -> Options:
    try:
        return Options.model_validate(flags)
    except ValidationError as error:
        problem = first_problem(error)
        flag = str(problem.place[0])
        if flag == "env":
            raise BadInputError(f"--env: {problem.value}: {problem.message}") from error
        expected = EXAMPLES.get(flag, A_BUILD)
        raise BadInputError(
            f"--{flag.replace('_', '-')}: {problem.value!r} is not {expected}"
        ) from error


def split_versions(text: str | None) -> list[str]:
    """Splits versions as people type them: `v2.4, 2.5.1+cpu`."""
    names = (text or "").lower().replace(",", " ").split()
    return [name.removeprefix("v").partition("+")[0] for name in names]


def check_writable(path: Path | None, *inputs: Path | None) -> None:
    """Refuses a bad output path before the work starts. It must not replace the `inputs`."""
    if path is None:
        return
    with as_bad_input(f"cannot write {path}"):
        if cause := _why_unwritable(path, [one for one in inputs if one]):
            raise BadInputError(f"cannot write {path}: {cause}")


def refuse_unless(path: Path | None, sign: bytes, writer: str, advice: str) -> None:
    """A file may be replaced only if it starts as the bot's own of that kind do."""
    if path and has_content(path):
        with as_bad_input(f"cannot read {path}"), path.open("rb") as file:
            if not re.match(sign, file.read(LARGEST_FILE), re.DOTALL):
                raise BadInputError(
                    f"{path} is there already, and {writer} did not write it", advice
                )


def check_json_file(path: Path | None, *inputs: Path | None) -> None:
    check_writable(path, *inputs)
    refuse_unless(path, JSON_SIGN, "torch-repro", "Choose another name for --json, or delete it")


def _why_unwritable(path: Path, inputs: list[Path]) -> str | None:
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return f"no folder {path.parent}"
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
    """Lists the files that a command may read for this SOURCE."""
    named = ONE_OF_MANY.fullmatch(source)
    files = ["/dev/stdin" if source == "-" else source, *([named["file"]] if named else [])]
    return [*map(Path, files), *([config_file] if config_file else DEFAULT_PATHS)]


@dataclass(frozen=True)
class RunFlags:
    json_file: JsonFile = None
    versions: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Try these builds first.")
    ] = None
    no_bisect: Annotated[
        bool, typer.Option("--no-bisect", help="Run only the builds that are tried first.")
    ] = False
    good: Annotated[str | None, typer.Option(metavar="BUILD", help="Thought to pass.")] = None
    bad: Annotated[str | None, typer.Option(metavar="BUILD", help="Thought to fail.")] = None
    failed_on: Annotated[
        str | None, typer.Option(metavar="BUILD", help="It failed in an earlier run. Run it too.")
    ] = None
    device: Device = None
    python: Python = None
    error: Annotated[
        str | None, typer.Option("--error", metavar="TEXT", help="Look for this error.")
    ] = None
    sandbox: SandboxChoice = None
    config_file: ConfigFile = None
    with_python: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Add this interpreter's own torch as a row. Repeatable."),
    ] = None
    env: Env = None
    fresh: Annotated[bool, typer.Option("--fresh", help="Use no remembered attempts.")] = False
    fail_on: Annotated[
        str | None,
        typer.Option(metavar="VERDICT,...", help=f"Exit with {FAIL_ON_STATUS} on these verdicts."),
    ] = None
    history: History = None
    find_commit: Annotated[
        bool, typer.Option("--find-commit", help="Look for the commit even with --no-bisect.")
    ] = False
    earlier: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A sweep's results, to name issues with the same failure."
        ),
    ] = None
    patch: Annotated[
        str | None,
        typer.Option(metavar="FILE|OWNER/REPO#N|URL", help="Also run the script with this patch."),
    ] = None
    package: Package = None
    fetch_models: Annotated[
        bool,
        typer.Option("--fetch-models", help="Fetch the script's models from Hugging Face first."),
    ] = False

    def config(self) -> Config:
        """Loads the config file, and applies the flags that replace its keys."""
        config = load_config(self.config_file)
        if self.earlier:
            config = config.but(earlier=self.earlier)
        if self.history is None:
            return config
        try:
            commits = config.commits.but(history=history_source(self.history))
        except ValueError as error:
            raise BadInputError(f"--history: {error}") from error
        return config.but(commits=commits)

    def load_patch(self, source: str) -> Patch | None:
        if self.patch is None:
            return None
        if self.patch == source == "-":
            raise BadInputError("the report and the patch cannot both come from standard input")
        check_writable(self.json_file, Path(self.patch))
        # Late, since PyGithub takes a while to import.
        from torch_repro.github.patches import load_patch

        return load_patch(self.patch, source)

    def options(self, *, minimize: bool = False) -> Options:
        given = {
            name: value for name, value in asdict(self).items() if name in Options.model_fields
        }
        given["versions"], given["env"] = split_versions(self.versions), _variables(self.env)
        return options_from(**given, bisect=not self.no_bisect, minimize=minimize)

    def failing_verdicts(self) -> set[str]:
        known = get_args(Verdict)
        names = {*(self.fail_on or "").lower().replace("-", "_").replace(",", " ").split()}
        for name in names.difference(known):
            hint = did_you_mean(name, known, f"the verdicts are {', '.join(known)}")
            raise BadInputError(f"--fail-on: {name!r} is no verdict; {hint}")
        return names


def _variables(assignments: list[str] | None) -> dict[str, str]:
    for text in (text for text in assignments or () if "=" not in text):
        raise BadInputError(f"--env: {text!r} is not of the form NAME=VALUE")
    return dict(text.split("=", 1) for text in assignments or ())


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of `RunFlags` in place of the command's last parameter, `flags`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = inspect.signature(RunFlags).parameters
    signature = inspect.Signature([*own, *shared.values()])

    @wraps(command)
    def expanded(*args: Any, **kwargs: Any) -> None:
        given = signature.bind(*args, **kwargs).arguments
        flags = RunFlags(**{name: given.pop(name) for name in shared if name in given})
        command(**given, flags=flags)

    expanded.__signature__ = signature  # type: ignore[attr-defined]
    expanded.__annotations__ = {one.name: one.annotation for one in signature.parameters.values()}
    return expanded
