"""Drives an inquiry, step by step. `run` has one such loop, and a sweep one for each report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from torch_repro.builds.installer import BuildRequest
from torch_repro.builds.store import POLL_SECONDS, Recipe
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Case, History, Probe, Step
from torch_repro.model.library import Additions
from torch_repro.runner.executor import Executor
from torch_repro.runner.probes import describe, make_attempt, spec_of, wanted_for
from torch_repro.runner.provisioner import Provisioner
from torch_repro.runner.scheduler import QueuedBuild, Scheduler, Task
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Messages

# After this many failed installs of a build, later probes are told the same at once.
INSTALL_TRIES = 2


@dataclass
class FailedInstalls:
    tries: Counter[QueuedBuild] = field(default_factory=Counter)
    given_up: dict[QueuedBuild, Attempt] = field(default_factory=dict)

    def note(self, build: QueuedBuild, attempt: Attempt) -> None:
        if attempt.obstacle and attempt.obstacle.kind == "install":
            self.tries[build] += 1
            if self.tries[build] >= INSTALL_TRIES and not build.is_stored():
                self.given_up[build] = attempt


@dataclass
class InquiryLoop:
    """Makes tasks of a step's probes, and asks for the next step when all their attempts are in."""

    case: Case
    executor: Executor
    # The caller keeps the history: these two read it and add to it.
    next_probes: Callable[[], Sequence[Probe]]
    record: Callable[[Probe, Attempt], None]
    # Gives the tasks that follow the last step.
    then: Callable[[], Iterable[Task]] = tuple
    label: str = ""
    failed_installs: FailedInstalls = field(default_factory=FailedInstalls)
    _pending: set[Probe] = field(default_factory=set)

    def advance(self) -> list[Task]:
        probes = self.next_probes()
        self._pending = set(probes)
        return [self._task(probe) for probe in probes] or list(self.then())

    def build_for(self, probe: Probe) -> QueuedBuild | None:
        provisioner = self.executor.provisioner
        wanted = wanted_for(self.case, provisioner, probe)
        return QueuedBuild.of(wanted, provisioner) if wanted else None

    def _task(self, probe: Probe) -> Task:
        build = self.build_for(probe)

        def work() -> Attempt:
            if build in self.failed_installs.given_up:
                return self.failed_installs.given_up[build]
            with self.executor.progress.task(f"{self.label}running {describe(probe)}"):
                return make_attempt(self.executor, self.case, probe)

        def then(future: Future[Attempt]) -> list[Task]:
            try:
                attempt = future.result()
            except CancelledError:
                return []
            if build:
                self.failed_installs.note(build, attempt)
            self.record(probe, attempt)
            self._pending.remove(probe)
            return [] if self._pending else self.advance()

        return Task(build, work, then, alone=spec_of(self.case, probe).is_timed)


def drive(
    case: Case,
    executor: Executor,
    jobs: int,
    next_step: Callable[[History], Step | None],
    watch: Callable[[History], None] = lambda _: None,
    made: History | None = None,
) -> History:
    """Runs one inquiry by itself. Gives all that was run before it ended or was cancelled.

    `watch` is called after each attempt, and `made` holds earlier attempts.
    """
    provisioner = executor.provisioner
    history = dict(made or {})
    running: list[Probe] = []

    def builds_of(probes: Sequence[Probe]) -> list[BuildRequest]:
        return [wanted for probe in probes if (wanted := wanted_for(case, provisioner, probe))]

    def record(probe: Probe, attempt: Attempt) -> None:
        history[probe] = attempt
        running.remove(probe)
        watch(history)
        # A job has become idle, and the next step may be clear already.
        if running and (step := plan()):
            prefetch([one for one in step.probes if one not in running] + list(step.likely))

    def plan() -> Step | None:
        step = next_step(history)
        return None if executor.cancellation.cancelled else step

    def prefetch(likely: Sequence[Probe]) -> None:
        idle = 0 if any(spec_of(case, probe).is_timed for probe in running) else jobs - len(running)
        prefetcher.aim(builds_of(running), builds_of(likely), idle)

    def next_probes() -> list[Probe]:
        if (step := plan()) is None:
            return []
        executor.progress.stage(step.purpose, len(history), len(step.probes) + step.later)
        running.extend(step.probes)
        prefetch(step.likely)
        return step.probes

    # The steps say more about one inquiry than the scheduler's rounds would.
    scheduler = Scheduler(jobs, executor.cancellation, Messages(), in_rounds=False)
    with suppress(CancelledError), closing(Prefetcher(provisioner)) as prefetcher:
        scheduler.add(InquiryLoop(case, executor, next_probes, record).advance())
        scheduler.run()
    return history


class Prefetcher:
    def __init__(self, provisioner: Provisioner) -> None:
        self._provisioner, self._pool = provisioner, ThreadPoolExecutor()
        # By layer, until they turn out right or wrong.
        self._guesses: dict[str, tuple[Cancellation, Future[None]]] = {}
        self._needed: list[Recipe] = []

    def aim(
        self, needed: Sequence[BuildRequest], likely: Sequence[BuildRequest], idle: int
    ) -> None:
        """Settles the last guesses, and starts up to `idle` new ones."""
        store, recipe_of = self._provisioner.store, self._provisioner.torch_recipe
        self._needed = list(map(recipe_of, needed))
        for recipe in self._needed:
            self._guesses.pop(recipe.name, None)
        for name in self._guesses.keys() - {recipe_of(wanted).name for wanted in likely}:
            cancellation, installing = self._guesses.pop(name)
            cancellation.cancel()
            installing.result()
            store.remove(name)
        for wanted in likely:
            recipe, own = recipe_of(wanted), Cancellation()
            is_new = recipe.name not in self._guesses and not store.has(recipe)
            # A guess must not evict anything, now or when the needed builds arrive.
            room = recipe.expected_bytes * (len(needed) + idle)
            if len(self._guesses) < idle and is_new and store.has_room(room):
                self._guesses[recipe.name] = own, self._pool.submit(self._install, wanted, own)

    def close(self) -> None:
        self.aim((), (), 0)
        self._pool.shutdown()

    def _install(self, wanted: BuildRequest, cancellation: Cancellation) -> None:
        bare = replace(wanted, full=False, packages={}, additions=Additions())
        # An obstacle shows again, and is reported, if the build is really needed.
        with (
            suppress(CancelledError, ObstacleError),
            self._provisioner.stopped_by(cancellation) as provisioner,
        ):
            # One install fills two cores or the line, so a second would only slow the first.
            while not all(map(provisioner.store.has, self._needed)):
                cancellation.sleep(POLL_SECONDS)
            with provisioner.installer.compose(bare):
                pass
