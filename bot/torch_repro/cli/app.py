"""Declares the `torch-repro` command. Its imports are late, so that `--help` is quick."""

import gc
import io
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from torch_repro import __version__
from torch_repro.cli import action, arguments, builds, catalogue, init, sweep
from torch_repro.cli.arguments import Env, Package, RunFlags, with_run_flags
from torch_repro.util.errors import BadInputError, ReproError, naming_a_full_disk
from torch_repro.util.host import refuse_windows

app = typer.Typer(
    help="Runs the code in a PyTorch bug report across torch builds, and bisects the failure.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(sweep.app)
app.add_typer(init.app)
app.add_typer(builds.app, name="builds")
app.add_typer(catalogue.app, name="catalogue")
app.add_typer(action.app, name="action")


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
    refuse_windows()


@app.command("minimize", help="Run a report, and shrink its script while the same failure holds.")
@app.command()
@with_run_flags
def run(context: typer.Context, source: arguments.Source, flags: RunFlags) -> None:
    """Run a report and print the comment. Never posts."""
    # Collecting takes a tenth of the imports' time, and again on the way out.
    gc.disable()
    from torch_repro.cli import reports

    gc.freeze()
    gc.enable()
    reports.run(source, flags, minimize=context.info_name == "minimize")


@app.command()
def extract(
    source: arguments.Source,
    json_file: arguments.JsonFile = None,
    config_file: arguments.ConfigFile = None,
    case_file: Annotated[
        Path | None,
        typer.Option("--case", metavar="FILE", help="Also write a case to correct and run."),
    ] = None,
    package: Package = None,
    force: arguments.Force = False,
) -> None:
    """Print the script that would be tried first. Runs nothing."""
    from torch_repro.app.config import load_config
    from torch_repro.cli import reports

    options = RunFlags(package=package).options()
    reports.extract(source, options, json_file, case_file, load_config(config_file), force=force)


@app.command()
def render(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="From run --json, or -.")],
    config_file: arguments.ConfigFile = None,
) -> None:
    """Print the comment for a stored Finding. Runs nothing."""
    from torch_repro.app.config import load_config
    from torch_repro.cli import reports

    reports.render_file(finding, load_config(config_file))


@app.command()
def shell(
    source: arguments.Source,
    version: Annotated[
        str | None, typer.Option(metavar="BUILD", help="By default, the reporter's.")
    ] = None,
    python: arguments.Python = None,
    device: arguments.Device = None,
    env: Env = None,
    package: Package = None,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Open a shell in the sandbox, with one build and the report's script in place."""
    from torch_repro.app.config import load_config
    from torch_repro.cli import reports

    if len(arguments.split_versions(version)) > 1:
        raise BadInputError("--version takes one build")
    options = RunFlags(
        versions=version, python=python, device=device, env=env, package=package
    ).options()
    reports.shell(source, options, sandbox, load_config(config_file))


@app.command()
def doctor(config_file: arguments.ConfigFile = None) -> None:
    """Show what this machine has, and what to do about what it lacks."""
    from torch_repro.app.config import load_config
    from torch_repro.cli.reports import doctor

    doctor(load_config(config_file))


def _flush() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would try again on its way out, and print that error too.
        with suppress(OSError):
            sys.stdout.close()
        raise


def main() -> None:
    # So that sandboxes are removed and half-made layers dropped, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with naming_a_full_disk():
            try:
                app()
            finally:
                _flush()
    except ReproError as error:
        from torch_repro.util.text import printable

        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(error.exit_code)
