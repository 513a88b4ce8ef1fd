"""Declares `torch-repro builds`, which lists, installs and removes the layers of the store."""

from typing import Annotated

import typer

from torch_repro.app.config import load_config
from torch_repro.app.context import Context, open_store
from torch_repro.builds.listing import list_all
from torch_repro.builds.store import GB
from torch_repro.cli import arguments
from torch_repro.cli.terminal import showing_progress
from torch_repro.model.axis import resolve_name
from torch_repro.runner.attempt_cache import AttemptCache
from torch_repro.runner.provisioner import Needs

app = typer.Typer(name="builds", no_args_is_help=True)


@app.command("list")
def list_builds(config_file: arguments.ConfigFile = None) -> None:
    """Show what the store holds, and what the indexes offer."""
    config = load_config(config_file)
    store = open_store(config)
    layers = store.layers()
    used = sum(layer.size for layer in layers)
    print(f"Stored in {store.home}: {used / GB:.1f} of at most {store.max_bytes / GB:.1f} GB")
    damaged = store.damaged()
    for layer in reversed(layers):
        fault = f"  (damaged: {damaged[layer.name]})" if layer.name in damaged else ""
        print(f"  {layer.size / GB:5.2f} GB  {layer.name}{fault}")
    listing = list_all(config.indexes)
    print("Offered:")
    for version, build in listing.builds.items():
        pythons = " ".join(sorted(build.pythons, key=lambda python: (len(python), python)))
        print(f"  {version:20}{build.variant:6}{build.date or ''!s:12}Python {pythons}")
    for gap in dict.fromkeys((*listing.faults, *listing.untested)):
        print(f"  {gap}")


@app.command()
def install(
    versions: Annotated[list[str], typer.Argument(help="Such as 2.9, 2.4.1, stable or nightly.")],
    python: arguments.Python = None,
    sandbox: arguments.SandboxChoice = None,
    config_file: arguments.ConfigFile = None,
    pythons: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Also install what reports from these Pythons use."),
    ] = None,
) -> None:
    """Install builds for the CPU, and warm them for torch.compile."""
    names = arguments.split_versions(",".join(versions))
    options = arguments.options_from(versions=names, python=python)
    reported = [
        arguments.options_from(python=one).python for one in arguments.split_versions(pythons)
    ]
    config = load_config(config_file)
    python = options.python or config.python
    needs = [Needs(compiles=not python, python=python, python_is_fixed=bool(python))]
    # With one Python set, every report runs on that.
    needs += [] if python else [Needs(compiles=True, python=one) for one in reported]
    with showing_progress() as progress:
        provisioner, listing = Context(config, options, sandbox, progress).provisioner_for_device()
        for name in names:
            version = resolve_name(name, list(listing.builds))
            if version is None:
                progress.say("; ".join(listing.untested))
                continue
            requests = (provisioner.wanted(version, one) for one in needs)
            for wanted in {one.python: one for one in requests}.values():
                with provisioner.open(wanted, warm=True):
                    progress.say(f"torch {version} is ready, on Python {wanted.python}")
        # Where these builds lack a Python, the reporter's own build will still want it.
        for one in filter(None, (need.python for need in needs)):
            provisioner.interpreters.recipe(one)


@app.command()
def prune(
    keep_gb: Annotated[
        float | None, typer.Option(min=0, help="Shrink to this size, not to the store's cap.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove all, remembered attempts too.")
    ] = False,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Remove damaged layers, and the least recently used ones. Those in use stay."""
    store = open_store(load_config(config_file))
    keep = store.max_bytes if keep_gb is None else int(keep_gb * GB)
    if everything:
        AttemptCache(store.home).forget_all()
    damaged = store.damaged()
    for name in damaged:
        store.remove(name)
    for name in sorted(damaged.keys() - {layer.name for layer in store.layers()}):
        print(f"removed {name}, which was damaged: {damaged[name]}")
    evicted = store.prune(-1 if everything else keep)
    for layer in evicted:
        print(f"removed {layer.name}")
    print(f"freed {sum(layer.size for layer in evicted) / GB:.1f} GB")
