"""`torch-repro init`."""

from typing import Annotated

import typer

from torch_repro.cli import arguments

app = typer.Typer()


@app.command()
def init(
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Instead of the name in pyproject.toml.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO@REF", help="Where to take the Action from.")
    ] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Also sweep all issues daily.")] = False,
    enterprise_server: Annotated[
        bool, typer.Option("--enterprise-server", help="For GitHub Enterprise Server.")
    ] = False,
    force: arguments.Force = False,
) -> None:
    """Write the workflows and the config into this repository."""
    from torch_repro.cli import init_steps

    init_steps.init(package, action, sweep=sweep, enterprise_server=enterprise_server, force=force)
