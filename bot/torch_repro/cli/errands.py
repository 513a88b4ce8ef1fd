"""One report's way through a sweep, as tasks that `Rounds` can order by build."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from torch_repro.builds.local import LocalBuild
from torch_repro.builds.store import digest
from torch_repro.cancellation import Cancellation, CancelledError
from torch_repro.catalogue.model import Entry
from torch_repro.cli.desk import Desk, Opened
from torch_repro.cli.sources import with_gists
from torch_repro.cli.wiring import complete
from torch_repro.driver.bench import Bench
from torch_repro.driver.driving import describe, make_attempt, time_budget, wanted_for
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.rounds import Place, Rounds, Task
from torch_repro.errors import ReproError
from torch_repro.finding import Finding
from torch_repro.github.request import fingerprint
from torch_repro.inquiry import starting
from torch_repro.inquiry.model import Attempt, Case, History, Probe
from torch_repro.inquiry.workarounds.subject import subject_of
from torch_repro.reading.read import read
from torch_repro.report import Report
from torch_repro.sweep import watching
from torch_repro.sweep.database import Database
from torch_repro.sweep.model import Item, Record

# After this many failed installs of a build, the other reports are told the same at once.
INSTALL_TRIES = 2


@dataclass(frozen=True)
class Sweep:
    """What the errands share."""

    desk: Desk
    database: Database
    rounds: Rounds
    entries: Sequence[Entry]
    local_builds: Sequence[LocalBuild]
    # Even what has not changed.
    again: bool = False
    failures: Counter[Place] = field(default_factory=Counter)
    broken: dict[Place, Attempt] = field(default_factory=dict)
    compiled_on: set[str] = field(default_factory=set)

    def is_due(self, record: Record) -> bool:
        # Nothing tells whether a local build has changed.
        return bool(self.local_builds) or watching.is_due(record, self.desk.newest)


def start(item: Item, sweep: Sweep) -> list[Task]:
    """Brings the item's record up to date, and gives the first tasks if it has to be run."""
    desk, database, report = sweep.desk, sweep.database, item.report
    stored = database.record(item.key)
    record = stored.model_copy(update={"url": item.url, "state": item.state})
    if isinstance(report, str):
        return _fail(record, report, sweep)
    report = with_gists(report)
    record = record.model_copy(update={"title": report.title, "created": report.created})
    try:
        settings = [desk.options.model_dump(exclude_defaults=True), desk.config.floor]
        given = digest([report.model_dump(exclude_defaults=True), settings, desk.config.packages])
        if given == record.given and not (sweep.again or sweep.is_due(record)):
            if record != stored:
                database.save(record)
            return []
        return _open(report, record.model_copy(update={"given": given}), settings, sweep)
    except CancelledError:
        return []
    except Exception as error:
        return _fail(record, error, sweep)


def _open(report: Report, record: Record, settings: object, sweep: Sweep) -> list[Task]:
    opened, history = sweep.desk.open(report), sweep.database.history(record.key)
    case = opened.case
    inputs = digest([case.reading.model_dump(exclude_defaults=True), case.device, settings])
    forget = watching.troubled(history)
    if sweep.again or inputs != record.inputs:
        about = record.model_dump(include={"key", "title", "url", "state", "created", "given"})
        home = starting.home_builds(case) if opened.workshop else ()
        record, forget = Record(**about, inputs=inputs, home=tuple(home)), list(history)
    update: dict[str, object] = {"body": digest(report.body)}
    if record.url:
        update["fingerprint"] = fingerprint(read(report, gpu=True))
    if record.finding:
        update["finding"] = record.finding.model_copy(update={"source": report.source})
    if due := sweep.is_due(record):
        update["finished"] = False
    record = record.model_copy(update=update)
    sweep.database.save(record, forget if due else ())
    if not due:
        return []
    opened = replace(opened, case=replace(case, home=record.home))
    return Errand(report, record, opened, sweep).advance()


def _fail(record: Record, error: Exception | str, sweep: Sweep) -> list[Task]:
    """One bad report never stops the rest. The next sweep tries it again."""
    known = isinstance(error, ReproError | str)
    message = str(error) if known else f"the bot failed with {error!r}"
    sweep.database.save(record.model_copy(update={"error": message, "finished": False}))
    sweep.desk.progress.say(f"{record.key}: error: {message}")
    return []


class Errand:
    """It holds no attempts: thousands of errands wait at a time, and the database has them."""

    def __init__(self, report: Report, record: Record, opened: Opened, sweep: Sweep) -> None:
        self._report, self._opened, self._sweep, self._key = report, opened, sweep, record.key
        self._rechecking = watching.unseen(record, sweep.desk.newest)
        workshop = opened.workshop
        self._bench = workshop and Bench(workshop, sweep.rounds.crowded, sweep.compiled_on)
        self._pending: set[Probe] = set()
        self._failed = False

    @property
    def _case(self) -> Case:
        return self._opened.case

    def advance(self) -> list[Task]:
        database, minutes = self._sweep.database, self._sweep.desk.config.budget_minutes
        record, history = database.record(self._key), database.history(self._key)
        probes = watching.next_probes(self._case, history, self._rechecking) if self._bench else []
        left = minutes * 60 - watching.seconds_spent(record, history)
        if probes and left > 0:
            self._pending = set(probes)
            return [self._attempting(probe) for probe in probes]

        cut_short, budget = bool(probes), minutes if probes else None
        finding = self._opened.finding(history, budget)
        if stale := watching.outdated(record, finding, history):
            database.save(record, stale)
            history = database.history(self._key)
            finding = self._opened.finding(history, budget)
        finish = partial(self._finish, cut_short=cut_short)
        kept = watching.carried_over(record.finding, finding)
        if kept and not self._sweep.local_builds:
            return finish(kept)
        subject = subject_of(self._case, history, finding)
        if not (subject or (self._bench and self._sweep.local_builds)):
            return finish(finding)
        place = self._place(subject.probe) if subject else None
        return [self._task(place, partial(self._complete, history, finding, left), finish)]

    def _attempting(self, probe: Probe) -> Task:
        sweep, place = self._sweep, self._place(probe)

        def work() -> Attempt:
            assert self._bench
            if place in sweep.broken:
                return sweep.broken[place]
            with sweep.desk.progress.task(f"{self._key}: running {describe(probe)}"):
                return make_attempt(self._case, self._bench, probe)

        def then(attempt: Attempt) -> list[Task]:
            if place and attempt.obstacle and attempt.obstacle.kind == "install":
                sweep.failures[place] += 1
                if sweep.failures[place] >= INSTALL_TRIES and not place.is_stored():
                    sweep.broken[place] = attempt
            if attempt.observation and attempt.observation.compiled_cpp:
                sweep.compiled_on.add(probe.version)
            sweep.database.add_attempt(self._key, probe, attempt)
            self._pending.remove(probe)
            return [] if self._pending or self._failed else self.advance()

        return self._task(place, work, then)

    def _complete(self, history: History, finding: Finding, seconds: float) -> Finding:
        assert self._opened.workshop
        sweep, own = self._sweep, Cancellation()
        with (
            self._opened.workshop.stopped_by(own) as workshop,
            time_budget(max(seconds, 0), own) as deadline,
        ):
            inquiry = Inquiry(self._case, history, finding, Bench(workshop), deadline=deadline)
            config = sweep.desk.config
            return complete(inquiry, self._report, config, sweep.entries, sweep.local_builds)

    def _finish(self, finding: Finding, *, cut_short: bool) -> list[Task]:
        desk, database = self._sweep.desk, self._sweep.database
        record = database.record(self._key)
        database.save(watching.finished(record, finding, desk.newest, cut_short=cut_short))
        desk.progress.say(f"{self._key}: {finding.verdict}")
        return []

    def _place(self, probe: Probe) -> Place | None:
        workshop = self._opened.workshop
        wanted = workshop and wanted_for(self._case, workshop, probe)
        return Place.of(wanted, workshop) if workshop and wanted else None

    def _task(
        self, place: Place | None, work: Callable[[], Any], then: Callable[[Any], list[Task]]
    ) -> Task:
        def guarded(future: Future[Any]) -> list[Task]:
            try:
                return then(future.result())
            except CancelledError:
                return []
            except Exception as error:
                self._failed = True
                return _fail(self._sweep.database.record(self._key), error, self._sweep)

        return Task(place, work, guarded)
