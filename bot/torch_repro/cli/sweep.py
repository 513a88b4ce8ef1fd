"""`torch-repro sweep`, `fetch`, `merge` and `post`."""

from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from torch_repro.cli import arguments
from torch_repro.cli.arguments import FAIL_ON_STATUS, RunFlags, with_run_flags
from torch_repro.util.errors import BadInputError

if TYPE_CHECKING:
    from torch_repro.sweep.items import Filters

app = typer.Typer()

Out = Annotated[Path, typer.Option(metavar="DIR", help="For the database and the report.")]
Repository = Annotated[str, typer.Argument(metavar="OWNER/REPO")]
Labels = Annotated[
    list[str] | None, typer.Option("--label", metavar="NAME", help="Must have it. Repeatable.")
]
State = Annotated[
    Literal["open", "closed", "all"] | None,
    typer.Option(help="By default open for a repository, and all for files."),
]
Since = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Opened on or after.")]
Until = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="Opened on or before.")]
# An issue takes up to 8 requests and 2 new comments. In an hour, GitHub gives a workflow's token
# 1,000 requests, and anyone 500 new comments.
MaxPosts = Annotated[int, typer.Option(min=1, max=250, help="The most issues to post on.")]
DEFAULT_POSTS = 100


@app.command()
@with_run_flags
def sweep(
    source: Annotated[
        str,
        typer.Argument(metavar="SOURCE", help="owner/repo, a folder, a JSON file of issues, or -."),
    ],
    out: Out,
    labels: Labels = None,
    state: State = None,
    since: Since = None,
    until: Until = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Take only this part.")] = "1/1",
    max_minutes: Annotated[
        float | None, typer.Option(min=0, help="Stop then. The next sweep goes on from there.")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Also run unchanged reports.")] = False,
    post: Annotated[bool, typer.Option("--post", help="Update the issues' comments.")] = False,
    max_posts: MaxPosts = DEFAULT_POSTS,
    force: arguments.Force = False,
    *,
    flags: RunFlags,
) -> None:
    """Run many reports, and recheck those that reproduced on new builds."""
    from torch_repro.cli import sweep_steps
    from torch_repro.sweep.items import Shard
    from torch_repro.sweep.post import check_posting
    from torch_repro.sweep.run import Order, repository_named

    options, failing = flags.options(), flags.failing_verdicts()
    config = flags.config()
    repository = None if source == "-" or Path(source).exists() else repository_named(source)
    if post:
        check_posting(repository)
    sweep_steps.check_outputs(source, out, flags.json_file, flags.config_file)
    if not force:
        sweep_steps.check_own_files(out, fetches=repository is not None)
    order = Order(
        repository or Path(source),
        _filters(labels, state or ("open" if repository else "all"), since, until),
        Shard.parse(shard),
        options,
        flags.sandbox or config.sandbox,
        flags.with_python or (),
        max_minutes,
        again,
    )
    counts = sweep_steps.sweep(order, out, config, flags.json_file)
    if post and repository:
        sweep_steps.post(out, repository, config, max_posts)
    if failing & counts.keys():
        raise typer.Exit(FAIL_ON_STATUS)


@app.command()
def fetch(
    repository: Repository,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The JSON Lines file to bring up to date.")
    ],
    labels: Labels = None,
    state: State = None,
    since: Since = None,
    until: Until = None,
    force: arguments.Force = False,
) -> None:
    """Save a repository's issues, for sweeps that have no token."""
    from torch_repro.cli import sweep_steps
    from torch_repro.sweep.run import repository_named

    arguments.check_writable(out)
    if not force:
        sweep_steps.check_is_fetched(out)
    filters = _filters(labels, state or "open", since, until)
    print(f"{sweep_steps.fetch(repository_named(repository), filters, out)} issues in {out}")


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Out,
    force: arguments.Force = False,
) -> None:
    """Join the results of shards."""
    from torch_repro.cli import sweep_steps

    if not force:
        sweep_steps.check_own_files(out)
    sweep_steps.merge(folders, out)


@app.command()
def post(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    repository: Repository,
    max_posts: MaxPosts = DEFAULT_POSTS,
    config_file: arguments.ConfigFile = None,
) -> None:
    """Post a sweep's results on that repository's issues. Runs nothing."""
    from torch_repro.app.config import load_config
    from torch_repro.cli import sweep_steps
    from torch_repro.sweep.post import check_posting
    from torch_repro.sweep.run import repository_named

    name = repository_named(repository)
    check_posting(name)
    sweep_steps.post(folder, name, load_config(config_file), max_posts)


def _filters(
    labels: list[str] | None,
    state: Literal["open", "closed", "all"],
    since: str | None,
    until: str | None,
) -> "Filters":
    from torch_repro.sweep.items import Filters

    first, last = _day("--since", since), _day("--until", until)
    if first and last and first > last:
        raise BadInputError(f"--since {first} is after --until {last}")
    return Filters(tuple(label.strip() for label in labels or ()), state, first, last)


def _day(flag: str, text: str | None) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text else None
    except ValueError as error:
        raise BadInputError(f"{flag}: {text!r} is not a day such as 2026-01-31") from error
