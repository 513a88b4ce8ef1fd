"""Declares the `torch-repro` command. It imports only the module of the command that is run."""

import gc
import io
import os
import re
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Annotated, Any, TextIO

import typer
from typer.core import TyperGroup

from torch_repro import __version__
from torch_repro.util.errors import ReproError, explaining_full_disk
from torch_repro.util.host import refuse_windows
from torch_repro.util.text import printable

# The module and the help of each command. `--help` needs nothing else, and so stays quick.
COMMANDS = {
    "run": (
        "reports",
        "Run a report, or a command in a project, and print the result. Never posts.",
    ),
    "minimize": ("reports", "Run a report, and shrink its script while the same failure holds."),
    "extract": ("reports", "Print the script that would be tried first. Runs nothing."),
    "render": ("reports", "Print the comment for a stored Finding. Runs nothing."),
    "shell": (
        "reports",
        "Open a shell in the sandbox, with one build and the report's script in place.",
    ),
    "test": ("suite", "Find the changes that break a project's test suite."),
    "doctor": ("reports", "Show what this machine has, and what to do about what it lacks."),
    "sweep": ("sweep", "Run many reports, and recheck those that reproduced on new builds."),
    "fetch": ("sweep", "Save a repository's issues, for sweeps that have no token."),
    "merge": ("sweep", "Join the results of shards."),
    "post": ("sweep", "Post a sweep's results on that repository's issues. Runs nothing."),
    "mcp": ("mcp", "Serve a coding agent over standard streams. Never posts."),
    "init": ("init", "Write the workflows and the config into this repository."),
    "builds": ("builds", "List, install and remove torch builds."),
    "catalogue": ("catalogue", "List, verify and add known failures."),
    "action": ("action", "The steps of the GitHub Action."),
}


def load_command(name: str) -> Any:
    """Imports the command's module, and returns the command with its flags."""
    module, help_text = COMMANDS[name]
    refuse_windows()
    parent = typer.Typer(rich_markup_mode=None)
    # Collecting takes a tenth of the imports' time, and again on the way out.
    gc.disable()
    parent.add_typer(import_module(f"torch_repro.cli.{module}").app)
    gc.freeze()
    gc.enable()
    command = typer.main.get_group(parent).commands[name]
    command.help = help_text
    return command


class _LazyGroup(TyperGroup):
    """Lists placeholders, and loads the real command once one is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, name and load_command(name), rest


app = typer.Typer(
    cls=_LazyGroup,
    help="Runs the code in a PyTorch bug report across torch builds, and bisects the failure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _name, (_, _help) in COMMANDS.items():
    app.command(_name, help=_help)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"torch-repro {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Declares the flags that come before a command."""


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again on its way out, and print that error too.
        with suppress(OSError):
            sys.stdout.close()
        raise


class _JobLog(io.TextIOWrapper):
    def write(self, text: str) -> int:
        return super().write(re.sub(r"(?m)(^\s*:(?=:)|#(?=#\[))", r"\1 ", text))


def _without_workflow_commands(stream: TextIO) -> TextIO:
    """A runner obeys them on both streams, and reads the two in any order, so no marker guards."""
    if stream.seekable():
        return stream
    return _JobLog(
        open(stream.fileno(), "wb", closefd=False), "utf-8", "replace", line_buffering=True
    )


def main() -> None:
    # So that sandboxes are removed and half-made layers dropped, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    # The steps of `action` guard their own log, and send a command for an error.
    if os.environ.get("GITHUB_ACTIONS") == "true" and sys.argv[1:2] not in (["action"], ["mcp"]):
        sys.stdout, sys.stderr = map(_without_workflow_commands, (sys.stdout, sys.stderr))
    try:
        with explaining_full_disk():
            try:
                app()
            finally:
                _flush()
    except ReproError as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
