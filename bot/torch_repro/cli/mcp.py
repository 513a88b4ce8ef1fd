"""Declares `torch-repro mcp`, which serves a coding agent."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from torch_repro import __version__
from torch_repro.cli import arguments
from torch_repro.mcp.access import Access, default_folders
from torch_repro.util.errors import BadInputError, ReproError

app = typer.Typer()


@app.command()
def mcp(
    folders: Annotated[
        list[Path] | None,
        typer.Option(
            "--folder",
            metavar="DIR",
            help="The agent may name files in it, instead of the working folder. Repeatable.",
        ),
    ] = None,
    # Each run already starts as many sandboxes as the machine holds.
    max_runs: Annotated[int, typer.Option(min=1, help="How many runs may go on at a time.")] = 2,
    gpu: Annotated[bool, typer.Option("--gpu", help="Let scripts use a GPU.")] = False,
    history: arguments.History = None,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    if find_spec("mcp") is None:
        raise ReproError(
            "the MCP SDK is not installed", "Install torch-repro with its extra: torch-repro[mcp]"
        )
    from torch_repro.mcp.server import serve

    for folder in (folder for folder in folders or () if not folder.is_dir()):
        raise BadInputError(f"--folder: {folder} is not a folder")
    config = arguments.RunFlags(history=history, config_file=config_file).config()
    readable = tuple(folder.resolve() for folder in folders or ())
    access = Access(
        config.but(sandbox=sandbox or config.sandbox),
        readable or default_folders(Path.cwd(), Path.home().resolve()),
        gpu,
    )
    # To standard error, which a client keeps as the server's log.
    logging.basicConfig(level=logging.WARNING)
    serve(access, max_runs, __version__)
