"""Sweeps a source into a folder, and merges the folders of shards."""

import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from torch_repro.app.context import Context
from torch_repro.github.backlog import Filters, fetch_backlog
from torch_repro.github.client import GitHubError
from torch_repro.github.thread import checked_host
from torch_repro.model.privacy import private_variables
from torch_repro.model.report import parse_repository
from torch_repro.runner.scheduler import Scheduler
from torch_repro.sweep import job
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.items import Item, Shard, read_items
from torch_repro.sweep.outputs import write_outputs
from torch_repro.sweep.stored import Record
from torch_repro.util.cancellation import CancelledError, time_budget
from torch_repro.util.errors import BadInputError
from torch_repro.util.progress import Progress

FETCHED = "issues.jsonl"
FILE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".md", ".txt")


def sweep(
    source: str | Path,
    out: Path,
    context: Context,
    filters: Filters,
    shard: Shard,
    *,
    max_minutes: float | None = None,
    again: bool = False,
) -> Counter[str]:
    """Sweeps a repository, a file or a folder. Returns the number of reports for each status."""
    progress, cancellation = context.progress, context.cancellation
    deadline = math.inf if max_minutes is None else time.monotonic() + max_minutes * 60
    # A wrong path leaves no folder behind.
    items = _items_in(source, out, deadline) if isinstance(source, Path) else []
    with open_database(out, create=True) as database, ExitStack() as clock:
        if isinstance(source, str):
            try:
                fetch_backlog(source, filters, out / FETCHED, progress, deadline, cancellation)
            except CancelledError:
                progress.say("the time was too short to fetch the issues; the next sweep goes on")
                return write_outputs(database, out)
            items = read_items(out / FETCHED, out)
        items = [item for item in items if item.passes(filters)]
        if not items:
            _refuse_to_clear(database, out, f"no report of {source} passes the filters")
        items = [item for item in items if shard.holds(item.key)]
        try:
            progress.say(f"{len(items)} reports; the newest builds: {', '.join(context.newest)}")
        except CancelledError:
            return write_outputs(database, out)
        if deadline < math.inf:
            clock.enter_context(time_budget(deadline - time.monotonic(), cancellation))
        sweep_items(items, database, context, shard, again=again, deadline=deadline)
        context.report_remembered_attempts()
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
    database.add_new(map(_pending, items))
    database.list_only([item.key for item in items], shard)
    stop = context.cancellation
    waiting = deque(item for item in items if not item.is_unread)
    with context.parents(are_shared=True) as parents:
        shared = job.Sweep(context, database, scheduler, parents, again)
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
            _refuse_to_clear(merged, out, "the folders hold no report")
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


def _refuse_to_clear(database: Database, out: Path, cause: str) -> None:
    if database.keys():
        raise BadInputError(cause, f"The results in {out} were left as they are")


def _pending(item: Item) -> Record:
    record = Record(key=item.key, url=item.url, state=item.state)
    return record if isinstance(item.report, str) else record.but(**item.identity)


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
