"""`torch-repro catalogue`: known failures and their workarounds."""

from pathlib import Path
from typing import Annotated

import typer

from torch_repro.cli import arguments

app = typer.Typer(help="List, verify and add known failures.", no_args_is_help=True)


@app.command("list")
def list_entries(config_file: arguments.ConfigFile = None) -> None:
    """Check the format of every entry, and show it. Runs nothing."""
    from torch_repro.app.config import load_config
    from torch_repro.features.workarounds.catalogue import load_catalogue
    from torch_repro.util.text import printable

    for entry in load_catalogue(load_config(config_file)):
        about = entry.about
        print(printable(f"{entry.name:32} {about.kind:8}{about.affected:14} {about.title}"))


@app.command()
def show(name: str, config_file: arguments.ConfigFile = None) -> None:
    """Print one entry, with its failing script and its workaround."""
    from torch_repro.app.config import load_config
    from torch_repro.cli.catalogue_steps import show_entry

    show_entry(load_config(config_file), name)


@app.command()
def verify(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all entries.")] = None,
    versions: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="On those of these that are affected.")
    ] = None,
    every_line: Annotated[
        bool, typer.Option("--every-line", help="On each affected release line.")
    ] = False,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Run entries, by default on the newest release that each affects."""
    from torch_repro.app.config import load_config
    from torch_repro.cli.catalogue_steps import verify_entries

    options = arguments.options_from(versions=arguments.split_versions(versions))
    config = load_config(config_file)
    verify_entries(config, names or [], options.versions, every_line, sandbox or config.sandbox)


@app.command()
def add(
    finding_file: Annotated[Path, typer.Argument(metavar="FINDING", help="From run --json.")],
    name: Annotated[str, typer.Argument(help="The new folder, such as vmap-item.")],
    explanation: Annotated[str, typer.Option(metavar="TEXT", help="Why it fails.")],
    workaround: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, a script of the Finding.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="What to do.")] = None,
    kind: Annotated[str, typer.Option(metavar="bug|limit|change|pitfall")] = "bug",
    source: Annotated[str | None, typer.Option(metavar="URL", help="A public source.")] = None,
    uses: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="A name that a script must use.")
    ] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Instead of the configured catalogue.")
    ] = None,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Make an entry from a Finding. Runs nothing."""

    from torch_repro.app.config import load_config
    from torch_repro.features.workarounds.catalogue import check_name, save_entry
    from torch_repro.features.workarounds.drafting import draft
    from torch_repro.github.sources import load_finding
    from torch_repro.util.errors import BadInputError
    from torch_repro.util.files import read_text

    check_name(name)
    folder = into or load_config(config_file).workarounds.catalogue
    if folder is None:
        raise BadInputError("no catalogue to add to: give --into, or set workarounds.catalogue")
    finding = load_finding(finding_file)
    given = {"title": title, "kind": kind, "explanation": explanation, "source": source}
    files = draft(finding, read_text(workaround) if workaround else None, given, uses or [])
    save_entry(folder / name, files)
    print(f"Wrote {folder / name}. Review it, then: torch-repro catalogue verify {name}")
