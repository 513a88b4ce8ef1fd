"""Sweeps a source into a folder, and merges the folders of shards."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from torch_repro.builds.local import LocalBuild
from torch_repro.cancellation import time_budget
from torch_repro.config import Config
from torch_repro.driver.scheduler import Scheduler
from torch_repro.errors import BadInputError
from torch_repro.options import Options
from torch_repro.pipeline.context import Context
from torch_repro.progress import Progress
from torch_repro.sandbox import SandboxName
from torch_repro.sweep import job
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.fetch import fetch
from torch_repro.sweep.items import read_items
from torch_repro.sweep.model import Item
from torch_repro.sweep.outputs import write_outputs
from torch_repro.sweep.selecting import Filters, Shard

FETCHED = "issues.jsonl"


@dataclass(frozen=True)
class Order:
    # A repository's name, or a file or folder.
    source: str | Path
    filters: Filters
    shard: Shard
    options: Options
    sandbox: SandboxName
    local_builds: Sequence[LocalBuild] = ()
    max_minutes: float | None = None
    again: bool = False


def sweep(order: Order, out: Path, config: Config, progress: Progress) -> Counter[str]:
    """Gives the number of reports for each status."""
    context = Context(config, order.options, order.sandbox, progress, order.local_builds)
    # A wrong path leaves no folder behind.
    items = _items(order, order.source, out) if isinstance(order.source, Path) else []
    with open_database(out, create=True) as database, ExitStack() as clock:
        if isinstance(order.source, str):
            fetch(order.source, order.filters, out / FETCHED, progress)
            items = _items(order, out / FETCHED, out)
        progress.say(f"{len(items)} reports; the newest builds: {', '.join(context.newest)}")
        if order.max_minutes is not None:
            clock.enter_context(time_budget(order.max_minutes * 60, context.cancellation))
        sweep_items(items, database, context, order.shard, again=order.again)
        context.say_what_was_remembered()
        return write_outputs(database, out)


def sweep_items(
    items: Sequence[Item], database: Database, context: Context, shard: Shard, *, again: bool
) -> None:
    scheduler = Scheduler(context.jobs, context.cancellation, context.progress)
    shared = job.Sweep(context, database, scheduler, again)
    for item in items:
        scheduler.add(job.start(item, shared))
    database.list_only([item.key for item in items], shard)
    scheduler.run()


def merge(folders: Sequence[Path], out: Path, progress: Progress) -> Counter[str]:
    keys: set[str] = set()
    shards = set()
    with open_database(out, create=True) as merged:
        for folder in folders:
            with ExitStack() as held:
                is_out = folder.resolve() == out.resolve()
                part = merged if is_out else held.enter_context(open_database(folder))
                if not is_out:
                    merged.take_from(part)
                keys.update(part.keys())
                shards.add(part.shard())
        merged.list_only(keys, Shard())
        for count in sorted({shard.count for shard in shards}):
            absent = (Shard(index + 1, count) for index in range(count))
            if missing := [f"{one.index}/{count}" for one in absent if one not in shards]:
                progress.say(f"warning: shard {', '.join(missing)} is missing")
        return write_outputs(merged, out)


def _items(order: Order, source: Path, out: Path) -> list[Item]:
    items = read_items(source, out)
    if not items and source.is_dir():
        raise BadInputError(f"{source} holds no .md, .txt, .py, .ipynb or .json file")
    return [item for item in items if order.filters.admit(item) and order.shard.holds(item.key)]
