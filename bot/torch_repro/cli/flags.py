"""The flags that `run`, `minimize` and `sweep` share, declared once."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from torch_repro.cli import arguments
from torch_repro.errors import BadInputError

if TYPE_CHECKING:
    from torch_repro.config import Config
    from torch_repro.options import Options

# Apart from 1 and 2, which say that the command itself failed.
FAIL_ON_STATUS = 3

Env = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME=VALUE", help="Set this for the script. Repeatable."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Use no remembered attempts.")]
History = Annotated[
    str | None,
    typer.Option(metavar="PATH_OR_URL", help="The git repository of torch, or of the library."),
]
Package = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Search this library's releases, with torch held still."),
]
FetchModels = Annotated[
    bool, typer.Option("--fetch-models", help="Fetch the script's models from Hugging Face first.")
]
FindCommit = Annotated[
    bool, typer.Option("--find-commit", help="Look for the commit even with --no-bisect.")
]
Earlier = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A sweep's results, to name issues with the same failure."),
]
FailOn = Annotated[
    str | None,
    typer.Option(metavar="VERDICT,...", help=f"Exit with {FAIL_ON_STATUS} on these verdicts."),
]


@dataclass(frozen=True)
class RunFlags:
    json_file: arguments.JsonFile = None
    versions: arguments.Versions = None
    no_bisect: arguments.NoBisect = False
    good: arguments.Good = None
    bad: arguments.Bad = None
    device: arguments.Device = None
    python: arguments.Python = None
    error: arguments.QuotedError = None
    sandbox: arguments.SandboxChoice = None
    config_file: arguments.ConfigFile = None
    with_python: arguments.WithPython = None
    env: Env = None
    fresh: Fresh = False
    fail_on: FailOn = None
    history: History = None
    find_commit: FindCommit = False
    earlier: Earlier = None
    package: Package = None
    fetch_models: FetchModels = False

    def config(self) -> "Config":
        """The config file, with the flags that replace its keys."""
        from torch_repro.builds.history_settings import history_source
        from torch_repro.config import load_config

        config = load_config(self.config_file)
        if self.earlier:
            config = config.model_copy(update={"earlier": self.earlier})
        if self.history is None:
            return config
        try:
            commits = config.commits.model_copy(update={"history": history_source(self.history)})
        except ValueError as error:
            raise BadInputError(f"--history: {error}") from error
        return config.model_copy(update={"commits": commits})

    def options(self, *, minimize: bool = False) -> "Options":
        from torch_repro.options import Options

        given = {
            name: value for name, value in asdict(self).items() if name in Options.model_fields
        }
        given["versions"], given["env"] = arguments.split_versions(self.versions), pairs(self.env)
        return arguments.options_from(**given, bisect=not self.no_bisect, minimize=minimize)

    def failing_verdicts(self) -> set[str]:
        from torch_repro.finding import Verdict
        from torch_repro.validation import did_you_mean

        known = get_args(Verdict)
        names = {
            name.replace("-", "_")
            for name in (self.fail_on or "").lower().replace(",", " ").split()
        }
        for name in names.difference(known):
            hint = did_you_mean(name, known, f"the verdicts are {', '.join(known)}")
            raise BadInputError(f"--fail-on: {name!r} is no verdict; {hint}")
        return names


def pairs(assignments: list[str] | None) -> dict[str, str]:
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
