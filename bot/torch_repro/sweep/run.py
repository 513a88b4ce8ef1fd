"""Sweeps a source into a folder, and merges the folders of shards."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from torch_repro.app.context import Context
from torch_repro.github.backlog import fetch_backlog
from torch_repro.github.client import GitHubError, connect
from torch_repro.github.thread import checked_host
from torch_repro.model.config import Config, SandboxName
from torch_repro.model.options import Options
from torch_repro.model.privacy import private_variables
from torch_repro.model.report import parse_repository
from torch_repro.runner.scheduler import Scheduler
from torch_repro.sweep import job
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.items import Filters, Item, Shard, read_items
from torch_repro.sweep.model import Record
from torch_repro.sweep.outputs import write_outputs
from torch_repro.util.cancellation import Cancellation, CancelledError, time_budget
from torch_repro.util.errors import BadInputError, cause_of
from torch_repro.util.progress import Progress

FETCHED = "issues.jsonl"

# Fetching waits for the hourly limit to reset.
FETCH_PATIENCE_SECONDS = 3700
FILE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".md", ".txt")


@dataclass(frozen=True)
class Order:
    # A repository's name, or a file or folder.
    source: str | Path
    filters: Filters
    shard: Shard
    options: Options
    sandbox: SandboxName
    environments: Sequence[Path] = ()
    max_minutes: float | None = None
    again: bool = False


def sweep(
    order: Order,
    out: Path,
    config: Config,
    progress: Progress,
    cancellation: Cancellation | None = None,
) -> Counter[str]:
    """Gives the number of reports for each status."""
    context = Context(
        config, order.options, order.sandbox, progress, order.environments, cancellation
    )
    minutes = math.inf if order.max_minutes is None else order.max_minutes
    deadline = time.monotonic() + minutes * 60
    # A wrong path leaves no folder behind.
    items = _items_in(order.source, out, deadline) if isinstance(order.source, Path) else []
    with open_database(out, create=True) as database, ExitStack() as clock:
        if isinstance(order.source, str):
            try:
                fetch(
                    order.source,
                    order.filters,
                    out / FETCHED,
                    progress,
                    deadline,
                    context.cancellation,
                )
            except CancelledError:
                progress.say("the time was too short to fetch the issues; the next sweep goes on")
                return write_outputs(database, out)
            items = read_items(out / FETCHED, out)
        items = list(filter(order.filters.admit, items))
        if not items:
            _keep_results(database, out, f"no report of {order.source} passes the filters")
        items = [item for item in items if order.shard.holds(item.key)]
        try:
            progress.say(f"{len(items)} reports; the newest builds: {', '.join(context.newest)}")
        except CancelledError:
            return write_outputs(database, out)
        if deadline < math.inf:
            clock.enter_context(time_budget(deadline - time.monotonic(), context.cancellation))
        sweep_items(items, database, context, order.shard, again=order.again, deadline=deadline)
        context.say_what_was_remembered()
        return write_outputs(database, out)


def sweep_items(
    items: Sequence[Item],
    database: Database,
    context: Context,
    shard: Shard,
    *,
    again: bool,
    deadline: float = math.inf,
) -> None:
    scheduler = Scheduler(context.jobs, context.cancellation, context.progress)
    database.private = private_variables(context.options.env)
    shared = job.Sweep(context, database, scheduler, again)
    database.add_new(map(_pending, items))
    database.list_only([item.key for item in items], shard)
    stop = context.cancellation
    waiting = deque(item for item in items if not item.is_unread)
    while waiting and not stop.cancelled and (now := time.monotonic()) < deadline:
        # Reading gets half of the time that is left, or a large backlog would never be run.
        halfway = (now + deadline) / 2
        while waiting and not stop.cancelled and time.monotonic() < halfway:
            scheduler.add(job.start(waiting.popleft(), shared))
        scheduler.run()


def merge(folders: Sequence[Path], out: Path, progress: Progress) -> Counter[str]:
    keys: set[str] = set()
    shards = set()
    with open_database(out, create=True) as merged:
        for folder in folders:
            with ExitStack() as held:
                is_out = folder.resolve() == out.resolve()
                part = merged if is_out else held.enter_context(open_database(folder))
                listed = part.keys()
                taken = {key: key for key in listed} if is_out else merged.take_from(part)
                for key, new in taken.items():
                    if new != key:
                        progress.say(f"another report is named {key}, so that of {folder} is {new}")
                keys.update(taken.values())
                shards.add(part.shard())
        if not keys:
            _keep_results(merged, out, "the folders hold no report")
        merged.list_only(keys, Shard())
        for count in sorted({shard.count for shard in shards}):
            absent = (Shard(index + 1, count) for index in range(count))
            if missing := [f"{one.index}/{count}" for one in absent if one not in shards]:
                progress.say(f"warning: shard {', '.join(missing)} is missing")
        return write_outputs(merged, out)


def _items_in(source: Path, out: Path, deadline: float) -> list[Item]:
    if items := read_items(source, out, deadline):
        return items
    if source.is_dir():
        raise BadInputError(f"{source} holds no .md, .txt, .py, .ipynb or .json file")
    raise BadInputError(f"{'standard input' if source == Path('-') else source} holds no issue")


def _keep_results(database: Database, out: Path, cause: str) -> None:
    if database.keys():
        raise BadInputError(cause, f"The results in {out} were left as they are")


def _pending(item: Item) -> Record:
    record = Record(key=item.key, url=item.url, state=item.state)
    if isinstance(item.report, str):
        return record
    return record.model_copy(update=item.identity)


def repository_named(source: str) -> str:
    reference = parse_repository(source)
    if reference is None or source.lower().endswith(FILE_SUFFIXES):
        raise BadInputError(f"{source} is no file or folder, and not of the form owner/repo")
    try:
        checked_host(reference)
    except GitHubError as error:
        raise BadInputError(
            f"{source} is no file or folder. As for a repository: {error}"
        ) from error
    return reference.repository


def fetch(
    repository: str,
    filters: Filters,
    path: Path,
    progress: Progress,
    deadline: float = math.inf,
    cancellation: Cancellation | None = None,
) -> int:
    """Raises `CancelledError` at the deadline, which is by `time.monotonic`."""
    github = connect(min(FETCH_PATIENCE_SECONDS, max(deadline - time.monotonic(), 0)))
    try:
        return fetch_backlog(github, repository, filters, path, progress, deadline, cancellation)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {cause_of(error)}") from error
