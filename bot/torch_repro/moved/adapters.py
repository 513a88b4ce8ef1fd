"""Released functions and classes that the bot no longer uses, in terms of those that it does."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from torch_repro.builds.local import LocalBuild
from torch_repro.cancellation import Cancellation
from torch_repro.catalogue.model import Entry
from torch_repro.cli.display import Lines, showing_progress
from torch_repro.code.syntax import parse
from torch_repro.code.traits import has_gaps
from torch_repro.config import Config
from torch_repro.driver.loop import FailedInstalls
from torch_repro.driver.scheduler import QueuedBuild, Scheduler
from torch_repro.files import read_text
from torch_repro.finding import Finding
from torch_repro.github.references import parse_reference
from torch_repro.inquiry.model import Attempt
from torch_repro.options import Options
from torch_repro.pipeline import workarounds
from torch_repro.pipeline.context import Context
from torch_repro.pipeline.reproduce import run_stages, searching, write_logs
from torch_repro.pipeline.result import Result
from torch_repro.reading.claim.outputs import outputs_of
from torch_repro.reading.repair.paste_damage import CUT_SHORT, mend
from torch_repro.reading.text.posts import Post
from torch_repro.report import Report
from torch_repro.sandbox import SandboxName
from torch_repro.sweep import job
from torch_repro.sweep.database import Database

Item = TypeVar("Item")


@contextmanager
def inquiring(
    report: Report, options: Options, config: Config, sandbox: SandboxName, logs: Path | None
) -> Iterator[Result]:
    with (
        showing_progress() as progress,
        searching(report, Context(config, options, sandbox, progress)) as result,
    ):
        if logs and result.executor:
            write_logs(logs, result.history)
        yield result


def complete(
    inquiry: Result,
    report: Report,
    config: Config,
    entries: Sequence[Entry],
    local_builds: Sequence[LocalBuild] = (),
) -> Finding:
    context = Context(config, inquiry.case.options, None, Lines(), local_builds)
    context.catalogue = list(entries)
    return run_stages(replace(inquiry, report=report), context)


def add_workarounds(
    inquiry: Result, report: Report, entries: Sequence[Entry], config: Config
) -> Finding:
    context = Context(config, inquiry.case.options, None, Lines())
    context.catalogue = list(entries)
    return workarounds.find_workarounds(replace(inquiry, report=report), context)


class Sweep(job.Sweep):
    def __init__(
        self,
        desk: Context,
        database: Database,
        rounds: Scheduler,
        entries: Sequence[Entry],
        local_builds: Sequence[LocalBuild],
        again: bool = False,
        failures: Counter[QueuedBuild] | None = None,
        broken: dict[QueuedBuild, Attempt] | None = None,
        compiled_on: set[str] | None = None,
    ) -> None:
        desk.catalogue, desk.local_builds = list(entries), local_builds
        failed = FailedInstalls(failures or Counter(), broken or {})
        super().__init__(desk, database, rounds, again, failed, compiled_on or set())
        vars(self).update(
            entries=entries,
            local_builds=local_builds,
            failures=failed.tries,
            broken=failed.given_up,
        )


def side_by_side(
    work: Callable[[Item], None], items: Sequence[Item], jobs: int, cancellation: Cancellation
) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(work, items))
        except BaseException:
            cancellation.cancel()
            raise


def is_issue_reference(source: str) -> bool:
    return parse_reference(source) is not None


def read_file(path: Path) -> str:
    return read_text(path)


def tidy(code: str) -> tuple[str, tuple[str, ...]]:
    mended = mend(code)
    return mended.code, mended.repairs


def is_whole(script: str, repairs: tuple[str, ...]) -> bool:
    tree = parse(script)
    return CUT_SHORT not in repairs and not (tree and has_gaps(tree))


def quoted_outputs(post: Post) -> tuple[tuple[str, ...], tuple[str, ...]]:
    outputs = outputs_of(post)
    return tuple(outputs.observed), tuple(outputs.expected)
