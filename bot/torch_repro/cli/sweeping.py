"""Puts a source, the database, the rounds and the report of a sweep together."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from torch_repro.builds.local import LocalBuild
from torch_repro.cli import arguments, errands, tracker
from torch_repro.cli.backlog import read_items
from torch_repro.cli.config import Config
from torch_repro.cli.desk import Desk
from torch_repro.cli.display import showing_progress
from torch_repro.cli.workarounds import load_catalogue
from torch_repro.driver.driving import time_budget
from torch_repro.driver.rounds import Rounds
from torch_repro.errors import BadInputError
from torch_repro.options import Options
from torch_repro.sandbox import SandboxName
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.model import Item
from torch_repro.sweep.outputs import FINDINGS, PAGE, write_outputs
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


def sweep(order: Order, out: Path, config: Config, json_file: Path | None = None) -> None:
    entries = load_catalogue(config) if config.workarounds.enabled else []
    # A wrong path leaves no folder behind.
    items = _items(order, order.source, out) if isinstance(order.source, Path) else []
    with open_database(out, create=True) as database:
        if isinstance(order.source, str):
            tracker.fetch(order.source, order.filters, out / FETCHED)
            items = _items(order, out / FETCHED, out)
        with showing_progress() as progress, ExitStack() as clock:
            desk = Desk(config, order.options, order.sandbox, progress)
            progress.say(f"{len(items)} reports; the newest builds: {', '.join(desk.newest)}")
            if order.max_minutes is not None:
                clock.enter_context(time_budget(order.max_minutes * 60, desk.cancellation))
            rounds = Rounds(desk.jobs, desk.cancellation, progress)
            shared = errands.Sweep(desk, database, rounds, entries, order.local_builds, order.again)
            for item in items:
                rounds.add(errands.start(item, shared))
            database.list_only([item.key for item in items], order.shard)
            rounds.run()
        _report(database, out)
    if json_file:
        arguments.write_json(json_file, (out / FINDINGS).read_text(encoding="utf-8").rstrip())


def merge(folders: Sequence[Path], out: Path) -> None:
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
                print(f"warning: shard {', '.join(missing)} is missing", file=sys.stderr)
        _report(merged, out)


def _items(order: Order, source: Path, out: Path) -> list[Item]:
    items = read_items(source, out)
    if not items and source.is_dir():
        raise BadInputError(f"{source} holds no .md, .txt, .py or .json file")
    return [item for item in items if order.filters.admit(item) and order.shard.holds(item.key)]


def _report(database: Database, out: Path) -> None:
    counts = write_outputs(database, out)
    print(f"{counts.total()} reports: {out / PAGE}")
    for status, count in counts.most_common():
        print(f"{count:7}  {status}")
