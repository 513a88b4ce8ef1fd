"""Declares the command `test`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from torch_repro.app.context import Context, NoCandidateError
from torch_repro.app.suite import explain_suite
from torch_repro.cli import arguments
from torch_repro.cli.arguments import FAIL_ON_STATUS, RunFlags
from torch_repro.cli.terminal import interruptible, showing_progress
from torch_repro.comment.suite import render_suite
from torch_repro.util.files import write_text
from torch_repro.util.text import printable

app = typer.Typer()


@app.command("test")
def run_tests(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder.")],
    good: Annotated[
        str, typer.Option(metavar="SIDE", help="A build or an environment that passes.")
    ],
    bad: Annotated[
        str, typer.Option(metavar="SIDE", help="A newer one, such as nightly or .venv.")
    ],
    for_pytest: Annotated[
        list[str] | None, typer.Argument(metavar="[-- PYTEST_ARGUMENTS]", show_default=False)
    ] = None,
    named: arguments.Named = None,
    python: arguments.Python = None,
    device: Annotated[
        str | None, typer.Option(metavar="cpu|cuda", help="The CPU, by default.")
    ] = None,
    skip_without_rc: Annotated[
        bool, typer.Option("--skip-without-rc", help="Do nothing if `rc` names no build today.")
    ] = False,
    history: arguments.History = None,
    sandbox: arguments.SandboxChoice = None,
    json_file: arguments.JsonFile = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    flags = RunFlags(python=python, device=device, history=history, config_file=config_file)
    # A library's config names it as the package, but here it is torch that is searched.
    options, config = flags.options(), flags.config().but(package=None, earlier=None)
    arguments.check_json_file(json_file, config.file)
    with interruptible() as cancellation:
        with showing_progress() as progress:
            context = Context(config, options, sandbox, progress, cancellation=cancellation)
            try:
                result = explain_suite(folder, context, (good, bad), for_pytest or (), named or ())
            except NoCandidateError as error:
                if not skip_without_rc:
                    raise
                progress.say(f"nothing was run: {error.cause}")
                return
        try:
            print(printable(render_suite(result, config.templates)))
        finally:
            if json_file:
                write_text(json_file, result.model_dump_json(indent=2) + "\n")
    sys.exit(FAIL_ON_STATUS if result.is_broken else 0)
