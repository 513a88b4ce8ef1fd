"""Takes one report through a sweep, as tasks that the scheduler can order by build."""

import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch_repro.app.context import Context, PreparedCase
from torch_repro.app.reproduce import run_stages
from torch_repro.features.stage import Result, Stage
from torch_repro.github.gists import read_gists
from torch_repro.github.plan import report_fingerprint
from torch_repro.model.case import History, Probe
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.reading.stored import what_decides_runs
from torch_repro.runner.executor import Executor
from torch_repro.runner.loop import FailedInstalls, InquiryLoop
from torch_repro.runner.parents import Parents
from torch_repro.runner.scheduler import Scheduler, Task
from torch_repro.search import first_builds
from torch_repro.sweep import recheck
from torch_repro.sweep.database import Database
from torch_repro.sweep.items import Item
from torch_repro.sweep.stored import Record
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.errors import ReproError
from torch_repro.util.text import without_credentials, without_paths
from torch_repro.util.values import digest


@dataclass(frozen=True)
class Sweep:
    """What the jobs share."""

    context: Context
    database: Database
    scheduler: Scheduler
    parents: Parents | None = None
    # Even what has not changed.
    again: bool = False
    failed_installs: FailedInstalls = field(default_factory=FailedInstalls)

    def is_due(self, record: Record) -> bool:
        newest = self.context.newest
        is_stale = record.finding and self.stale_stages(record.finding)
        return (
            bool(is_stale)
            or recheck.has_local_changes(record, newest)
            or recheck.is_due(record, newest)
        )

    def stale_stages(self, finding: Finding) -> list[Stage]:
        return [stage for stage in self.context.stages if not stage.is_current(finding)]


def start(item: Item, sweep: Sweep) -> list[Task]:
    """Brings the item's record up to date, and gives the first tasks if it has to be run."""
    context, database, report = sweep.context, sweep.database, item.report
    stored = database.record(item.key)
    record = stored.but(url=item.url, state=item.state, labels=item.labels)
    if isinstance(report, str):
        return _fail(record, report, sweep)
    report, has_all_gists = read_gists(report)
    if not has_all_gists and _was_made_with_gists(record, report):
        context.progress.say(f"{item.key}: a gist cannot be read now, so the last result stays")
        return []
    record = record.but(**item.identity)
    try:
        options = context.options.model_dump(exclude_defaults=True, exclude={"fresh", "patch"})
        # Records from before these were hidden hold their values, and so are made anew.
        settings = [options, context.config.floor, *database.private]
        given = digest(
            [report.model_dump(exclude_defaults=True), settings, context.config.packages]
        )
        if given == record.given and not (sweep.again or sweep.is_due(record)):
            if record != stored:
                database.save(record)
            return []
        return _open(report, record.but(given=given), settings, sweep)
    except CancelledError:
        return []
    except Exception as error:
        return _fail(record, error, sweep)


def _was_made_with_gists(record: Record, report: Report) -> bool:
    is_same_text = record.body == digest(report.body)
    return is_same_text and record.finding is not None and not record.finding.unread_gists


def _open(report: Report, record: Record, settings: object, sweep: Sweep) -> list[Task]:
    prepared, history = sweep.context.open(report), sweep.database.history(record.key)
    case = prepared.inquiry.case
    inputs = digest([what_decides_runs(case.reading), case.device, settings])
    forget = [*recheck.to_retry(history), *recheck.on_changed_trees(case, history)]
    if sweep.again or inputs != record.inputs:
        about = record.model_dump(
            include={"key", "title", "url", "state", "created", "labels", "given", "origin"}
        )
        home = first_builds.home_builds(case) if prepared.provisioner else ()
        record, forget = Record(**about, inputs=inputs, home=tuple(home)), list(history)
    record = record.but(body=digest(report.body))
    if record.url:
        # As the Action makes it, or the next edit of the issue would count as a change.
        record = record.but(fingerprint=report_fingerprint(report, sweep.context.config))
    if record.finding:
        record = record.but(finding=record.finding.changed(source=report.source))
    if not sweep.is_due(record):
        sweep.database.save(record)
        return []
    record = record.but(finished=False)
    sweep.database.save(record, forget)
    prepared = replace(prepared, inquiry=prepared.inquiry.with_hints(home=record.home))
    return Job(report, record, prepared, sweep).advance()


def _fail(record: Record, error: Exception | str, sweep: Sweep) -> list[Task]:
    """One bad report never stops the rest. The next sweep tries it again."""
    known = isinstance(error, ReproError | str)
    message = str(error) if known else f"the bot failed with {error!r}"
    message = without_credentials(without_paths(message))
    sweep.database.save(record.but(error=message, finished=False))
    sweep.context.progress.say(f"{record.key}: error: {message}")
    return []


class Job:
    """It holds no attempts: thousands of jobs wait at a time, and the database has them."""

    def __init__(
        self, report: Report, record: Record, prepared: PreparedCase, sweep: Sweep
    ) -> None:
        self._report, self._prepared, self._sweep, self._key = report, prepared, sweep, record.key
        self._inquiry, self._database = prepared.inquiry, sweep.database
        self._context = sweep.context
        self._rechecking = recheck.unchecked_builds(record, sweep.context.newest)
        self._cut_short = False
        executor = prepared.provisioner and Executor(
            prepared.provisioner, sweep.scheduler.crowded, sweep.parents
        )
        self._loop = executor and InquiryLoop(
            self._inquiry.case,
            executor,
            self._next_probes,
            partial(self._database.add_attempt, self._key),
            self._conclude,
            f"{record.key}: ",
            sweep.failed_installs,
        )

    def advance(self) -> list[Task]:
        return list(map(self._guarded, self._loop.advance() if self._loop else self._conclude()))

    def _next_probes(self) -> list[Probe]:
        history = self._database.history(self._key)
        probes = recheck.next_probes(self._inquiry, history, self._rechecking)
        self._cut_short = bool(probes) and self._seconds_left(history) <= 0
        return [] if self._cut_short else probes

    def _seconds_left(self, history: History) -> float:
        spent = recheck.seconds_spent(self._database.record(self._key), history)
        return self._context.config.budget_minutes * 60 - spent

    def _conclude(self) -> list[Task]:
        database = self._database
        record, history = database.record(self._key), database.history(self._key)
        budget = self._context.config.budget_minutes if self._cut_short else None
        finding = self._prepared.finding(history, budget)
        if stale := recheck.outdated(record, finding, history):
            database.save(record, stale)
            history = database.history(self._key)
            finding = self._prepared.finding(history, budget)
        fields = [name for stage in self._context.stages for name in stage.fields]
        kept, failure = (
            recheck.carried_over(record.finding, finding, fields),
            self._inquiry.failure(history),
        )
        is_new = not kept and failure and (failure.failing or finding.changes)
        finding = kept or finding
        stages = self._context.stages if is_new else self._sweep.stale_stages(finding)
        if not (self._loop and failure and stages):
            return self._finish(finding)
        build = self._loop.build_for(failure.probe()) if failure.failing else None
        result = Result(self._report, finding, history, failure, self._loop.executor)
        work = partial(self._run_stages, result, stages, self._seconds_left(history))
        return [Task(build, work, lambda future: self._finish(future.result()))]

    def _run_stages(self, result: Result, stages: list[Stage], seconds: float) -> Finding:
        finding = run_stages(
            replace(result, deadline=time.monotonic() + seconds), self._context, stages=stages
        )
        # If the sweep's own time is up, the report is not finished, and the next sweep goes on.
        self._context.cancellation.check()
        return finding

    def _finish(self, finding: Finding) -> list[Task]:
        record, newest = self._database.record(self._key), self._context.newest
        if self._loop:
            self._loop.executor.close()
        finding = self._context.for_publishing(finding)
        self._database.save(recheck.finished(record, finding, newest, cut_short=self._cut_short))
        self._context.progress.say(f"{self._key}: {finding.verdict}")
        return []

    def _guarded(self, task: Task) -> Task:
        def then(future: Future[Any]) -> list[Task]:
            try:
                return list(map(self._guarded, task.then(future)))
            except CancelledError:
                return []
            except Exception as error:
                return _fail(self._database.record(self._key), error, self._sweep)

        return replace(task, then=then)
