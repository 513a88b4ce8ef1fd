"""Runs tasks side by side, ordered by build so that few builds are on disk at a time."""

import os
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, Self

from packaging.version import Version

from torch_repro.builds.installer import BuildRequest
from torch_repro.model.config import Limits
from torch_repro.runner.provisioner import Provisioner
from torch_repro.sandbox.backend import MB
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.progress import Progress

# With this many runs on one install, its bytecode costs less than it saves.
CROWD = 3
# Tasks between two reports of progress. Hours can pass on one build.
REPORT_EVERY = 10
# A step seldom has more probes than this.
MOST_JOBS = 4


@dataclass(frozen=True, order=True)
class QueuedBuild:
    """A build on one Python: what is installed at once."""

    version: Version
    layer: str
    is_stored: Callable[[], bool] = field(compare=False)

    @classmethod
    def of(cls, wanted: BuildRequest, provisioner: Provisioner) -> Self:
        store, recipe = provisioner.store, provisioner.torch_recipe(wanted)
        return cls(Version(wanted.build.version), recipe.name, lambda: store.has(recipe))


@dataclass(frozen=True)
class Task:
    # None for work that needs no build.
    build: QueuedBuild | None
    # Runs in a thread of the pool.
    work: Callable[[], Any]
    # Gets the outcome in the calling thread, and gives the tasks that follow from it.
    then: Callable[[Future[Any]], Iterable["Task"]]
    # It is timed, so nothing else may run or be installed beside it.
    alone: bool = False


class BuildOrder:
    """Goes down through the builds and up again, so that each is installed once a round.

    It starts with the newest, which every report runs on, and turns where the builds that it
    installed last are still stored.
    """

    def __init__(self) -> None:
        self.round = 1
        self._at: QueuedBuild | None = None

    def next_stop(self, calls: Collection[QueuedBuild]) -> QueuedBuild:
        at, down = self._at, self.round % 2
        ahead = [call for call in calls if at is None or (call <= at if down else call >= at)]
        if not ahead:
            self.round += 1
            return self.next_stop(calls)
        self._at = max(ahead) if down else min(ahead)
        return self._at


class Scheduler:
    def __init__(
        self, jobs: int, cancellation: Cancellation, progress: Progress, *, in_rounds: bool = True
    ) -> None:
        """Without rounds, builds are installed in the order of their tasks."""
        self._jobs, self._cancellation, self._progress = jobs, cancellation, progress
        self._in_rounds = in_rounds
        self._waiting: dict[QueuedBuild | None, deque[Task]] = {}
        self._alone: deque[Task] = deque()
        self._running: dict[Future[Any], Task] = {}
        self._order = BuildOrder()
        self._done = 0
        self._served: Counter[QueuedBuild] = Counter()
        # Versions that several tasks have run on, or are waiting for, since their install.
        self.crowded: set[str] = set()

    def add(self, tasks: Iterable[Task], *, are_next: bool = False) -> None:
        """A report's next tasks go first on their build, while its parent is still there."""
        for task in reversed(list(tasks)) if are_next else tasks:
            queue = self._alone if task.alone else self._waiting.setdefault(task.build, deque())
            (queue.appendleft if are_next and not task.alone else queue.append)(task)

    def run(self) -> None:
        """Until no task is left, or the work is cancelled."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                while self._start_some(pool):
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        self.add(self._running.pop(future).then(future), are_next=self._in_rounds)
                        self._done += 1
                        if self._done % REPORT_EVERY == 0:
                            self._report(f"round {self._order.round}")
            except BaseException:
                self._cancellation.cancel()
                raise

    def _start_some(self, pool: ThreadPoolExecutor) -> bool:
        if self._alone and not (self._running or self._cancellation.cancelled):
            # The newest first, so that two builds take their turns without a gap.
            task = self._alone.pop()
            self._running[pool.submit(task.work)] = task
        if self._alone or any(task.alone for task in self._running.values()):
            return bool(self._running)
        while len(self._running) < self._jobs and not self._cancellation.cancelled:
            # What is stored comes first, since the next install may evict it.
            ready = [build for build in self._waiting if build is None or build.is_stored()]
            installing = {task.build for task in self._running.values()}
            calls = [build for build in self._waiting if build and build not in installing]
            if not (ready or calls):
                break
            build = ready[0] if ready else self._go_to(calls)
            queue = self._waiting[build]
            if build:
                is_crowded = self._served[build] + len(queue) >= CROWD
                (self.crowded.add if is_crowded else self.crowded.discard)(str(build.version))
                self._served[build] += 1
            task = queue.popleft()
            if not queue:
                del self._waiting[build]
            self._running[pool.submit(task.work)] = task
        return bool(self._running)

    def _go_to(self, calls: Collection[QueuedBuild]) -> QueuedBuild:
        build = self._order.next_stop(calls) if self._in_rounds else next(iter(calls))
        del self._served[build]
        self._report(f"round {self._order.round}: torch {build.version}")
        return build

    def _report(self, stage: str) -> None:
        left = len(self._running) + len(self._alone) + sum(map(len, self._waiting.values()))
        self._progress.stage(stage, self._done, left)


def jobs_that_fit(limits: Limits) -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(MOST_JOBS, len(os.sched_getaffinity(0)), memory // (limits.memory_mb * MB)))
