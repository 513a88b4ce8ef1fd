"""`torch-repro action`: the three steps that `action.yml` runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="The steps of the GitHub Action.", no_args_is_help=True)

Folder = Annotated[Path, typer.Option(help="Where the steps hand their files on.")]
ConfigFile = Annotated[Path | None, typer.Option(help="The config file.")]
Earlier = Annotated[Path | None, typer.Option(help="A sweep's results, if they are there.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Write nothing to GitHub.")]
FirstResult = Annotated[bool, typer.Option("--first-result", help="Leave out the search.")]


@app.command()
def describe(config: ConfigFile = None) -> None:
    """Tell the workflow which library the config names, if any."""
    from torch_repro.cli.action_steps import describe_step

    describe_step(config)


@app.command()
def plan(folder: Folder, config: ConfigFile = None, dry_run: DryRun = False) -> None:
    """Turn the workflow's event into a request, if it asks for a run."""
    from torch_repro.cli.action_steps import plan_step

    plan_step(folder, config, dry_run)


@app.command()
def run(
    folder: Folder,
    config: ConfigFile = None,
    sandbox: Annotated[
        Literal["docker", "bubblewrap"], typer.Option(help="There is no fallback.")
    ] = "docker",
    first_result: FirstResult = False,
) -> None:
    """Turn the request into a Finding. Needs no token."""
    from torch_repro.cli.action_steps import run_step

    run_step(folder, config, sandbox, first_result)


@app.command()
def publish(
    folder: Folder,
    config: ConfigFile = None,
    dry_run: DryRun = False,
    earlier: Earlier = None,
    first_result: FirstResult = False,
) -> None:
    """Post the Finding on the event's issue, or answer that there is none."""
    from torch_repro.cli.action_steps import publish_first_result_step, publish_step

    if first_result:
        publish_first_result_step(folder, config, dry_run)
    else:
        publish_step(folder, config, dry_run, earlier)
