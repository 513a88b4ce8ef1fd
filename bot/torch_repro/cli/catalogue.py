"""Declares `torch-repro catalogue`, for known failures and their workarounds."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from torch_repro.app.config import load_config
from torch_repro.app.verify_catalogue import check_entries, entries_named
from torch_repro.cli import arguments
from torch_repro.cli.terminal import Lines
from torch_repro.features.workarounds.catalogue import check_name, load_catalogue, save_entry
from torch_repro.features.workarounds.drafting import draft
from torch_repro.github.sources import load_finding
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.files import read_text
from torch_repro.util.text import printable

app = typer.Typer(name="catalogue", no_args_is_help=True)


@app.command("list")
def list_entries(config_file: arguments.ConfigFile = None) -> None:
    """Check the format of every entry, and show it. Runs nothing."""
    for entry in load_catalogue(load_config(config_file)):
        about = entry.about
        print(printable(f"{entry.name:32} {about.kind:8}{about.affected:14} {about.title}"))


@app.command()
def show(name: str, config_file: arguments.ConfigFile = None) -> None:
    """Print one entry, with its failing script and its workaround."""
    (entry,) = entries_named(load_catalogue(load_config(config_file)), [name])
    about = entry.about
    lines = [about.title, "", about.explanation, "", f"Kind: {about.kind}"]
    lines += [f"Affected: torch {about.affected}", *filter(None, (about.source, entry.url))]
    for heading, script in (("This fails:", entry.failing), ("This works:", entry.workaround)):
        lines += ["", heading, "", textwrap.indent(script.rstrip(), "    ")]
    print(printable("\n".join(lines)))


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
    options = arguments.options_from(versions=arguments.split_versions(versions))
    config = load_config(config_file)
    made = failed = 0
    for check in check_entries(config, names or [], options.versions, every_line, sandbox, Lines()):
        if check.version is None:
            print(f"skipped {check.entry.name}: it affects {check.entry.about.affected}")
            continue
        made, failed = made + 1, failed + bool(check.problem)
        line = f"{check.entry.name} on {check.version}"
        line = f"FAILED  {line}: {check.problem}" if check.problem else f"ok      {line}"
        print(printable(line), flush=True)
    if failed:
        raise ReproError(f"{failed} of {made} checks failed")
    print(f"all {made} checks passed")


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

    check_name(name)
    folder = into or load_config(config_file).workarounds.catalogue
    if folder is None:
        raise BadInputError("no catalogue to add to: give --into, or set workarounds.catalogue")
    finding = load_finding(finding_file)
    given = {"title": title, "kind": kind, "explanation": explanation, "source": source}
    files = draft(finding, read_text(workaround) if workaround else None, given, uses or [])
    save_entry(folder / name, files)
    print(f"Wrote {folder / name}. Review it, then: torch-repro catalogue verify {name}")
