"""Declares `torch-repro sweep`, `fetch`, `merge` and `post`."""

from collections import Counter
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from torch_repro.app.config import load_config
from torch_repro.app.context import Context
from torch_repro.cli import arguments
from torch_repro.cli.arguments import FAIL_ON_STATUS, RunFlags, with_run_flags
from torch_repro.cli.terminal import Lines, interruptible, showing_progress
from torch_repro.github.backlog import FETCHED_SIGN, Filters, fetch_backlog
from torch_repro.model.config import Config
from torch_repro.sweep import database, run
from torch_repro.sweep.items import Shard, is_swept
from torch_repro.sweep.outputs import PAGE, SIGNS, TABLE
from torch_repro.sweep.post import check_posting, post_results
from torch_repro.sweep.run import repository_named
from torch_repro.sweep.stored import FINDINGS
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import write_text
from torch_repro.util.text import printable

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
OTHER_OUT = "Choose another --out, or replace it with --force"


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
    options, failing = flags.options(), flags.failing_verdicts()
    config = flags.config()
    repository = None if source == "-" or Path(source).exists() else repository_named(source)
    if post:
        check_posting(repository)
    _check_outputs(source, out, flags.json_file, flags.config_file)
    if not force:
        _check_own_files(out, fetches=repository is not None)
    filters = _filters(labels, state or ("open" if repository else "all"), since, until)
    origin, part = repository or Path(source), Shard.parse(shard)
    patch = flags.load_patch(f"{repository}#0" if repository else source)
    if not options.bisect:
        config = config.but(compiler_pass=config.compiler_pass.but(enabled=False))
    with interruptible() as cancellation:
        with showing_progress() as progress:
            environments = flags.with_python or ()
            context = Context(
                config, options, flags.sandbox, progress, environments, cancellation, patch
            )
            counts = run.sweep(
                origin, out, context, filters, part, max_minutes=max_minutes, again=again
            )
        _print_counts(counts, out)
        if patch:
            _print_patched(out)
        if flags.json_file:
            write_text(flags.json_file, (out / FINDINGS).read_text(encoding="utf-8"))
    if post and repository:
        post_and_report(out, repository, config, max_posts)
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
    arguments.check_writable(out)
    if not force:
        arguments.refuse_unless(out, FETCHED_SIGN, "`fetch`", OTHER_OUT)
    filters = _filters(labels, state or "open", since, until)
    print(f"{fetch_backlog(repository_named(repository), filters, out, Lines())} issues in {out}")


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Out,
    force: arguments.Force = False,
) -> None:

    if not force:
        _check_own_files(out)
    _print_counts(run.merge(folders, out, Lines()), out)


@app.command()
def post(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    repository: Repository,
    max_posts: MaxPosts = DEFAULT_POSTS,
    config_file: arguments.ConfigFile = None,
) -> None:
    name = repository_named(repository)
    check_posting(name)
    post_and_report(folder, name, load_config(config_file), max_posts)


def _filters(
    labels: list[str] | None,
    state: Literal["open", "closed", "all"],
    since: str | None,
    until: str | None,
) -> Filters:
    first, last = _day("--since", since), _day("--until", until)
    if first and last and first > last:
        raise BadInputError(f"--since {first} is after --until {last}")
    return Filters(tuple(label.strip() for label in labels or ()), state, first, last)


def _day(flag: str, text: str | None) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text else None
    except ValueError as error:
        raise BadInputError(f"{flag}: {text!r} is not a day such as 2026-01-31") from error


def _check_outputs(
    source: str, out: Path, json_file: Path | None, config_file: Path | None
) -> None:
    inputs = arguments.input_files(source, config_file)
    for name in (FINDINGS, PAGE, TABLE) if out.is_dir() else ():
        arguments.check_writable(out / name, *inputs)
    arguments.check_json_file(json_file, *inputs, out / database.FILE, out / run.FETCHED)
    folder = Path(source).resolve()
    if json_file and folder.is_dir() and is_swept(json_file.resolve(), folder, out):
        raise BadInputError(f"cannot write {json_file}: it would lie among the reports in {source}")


def _check_own_files(out: Path, *, fetches: bool = False) -> None:
    for name, sign in SIGNS.items():
        arguments.refuse_unless(out / name, sign, "a sweep", OTHER_OUT)
    if fetches:
        arguments.refuse_unless(out / run.FETCHED, FETCHED_SIGN, "`fetch`", OTHER_OUT)


def post_and_report(folder: Path, repository: str, config: Config, most: int) -> None:
    posted, left = post_results(folder, repository, config, most, Lines())
    print(f"Posted on {posted} issues; {left} are left for the next run.")


def _print_patched(out: Path) -> None:
    with database.open_database(out) as stored:
        tried = [
            (one.key, one.finding.patch.result)
            for one in stored.records()
            if one.finding and one.finding.patch
        ]
    for result in ("fixes", "changes"):
        keys = ", ".join(key for key, own in tried if own == result)
        print(printable(f"The patch {result}: {keys or 'none'}"))
    others = Counter(own for _, own in tried if own not in ("fixes", "changes"))
    print(*(f"{count} {result}" for result, count in others.most_common()), sep=", ")


def _print_counts(counts: Counter[str], out: Path) -> None:
    print(f"{counts.total()} reports: {out / PAGE}")
    for status, count in counts.most_common():
        print(f"{count:7}  {status}")
