"""Runs the work of many inquiries, ordered by build so that few builds are on disk at a time."""

from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from torch_repro.builds.installer import Wanted
from torch_repro.cancellation import Cancellation
from torch_repro.driver.workshop import Workshop
from torch_repro.progress import Progress

# With this many runs on one install, its bytecode costs less than it saves.
CROWD = 3
# Tasks between two reports of progress. Hours can pass on one build.
REPORT_EVERY = 10


@dataclass(frozen=True, order=True)
class Place:
    """A build on one Python: what is installed at once."""

    version: Version
    layer: str
    is_stored: Callable[[], bool] = field(compare=False)

    @classmethod
    def of(cls, wanted: Wanted, workshop: Workshop) -> "Place":
        store, recipe = workshop.installer.store, workshop.installer.torch_recipe(wanted)
        return cls(Version(wanted.build.version), recipe.name, lambda: store.has(recipe))


@dataclass(frozen=True)
class Task:
    # None for work that needs no build.
    place: Place | None
    # Runs in a thread of the pool.
    work: Callable[[], Any]
    # Gets the outcome in the calling thread, and gives the tasks that follow from it.
    then: Callable[[Future[Any]], Iterable["Task"]]


class Lift:
    """Goes down through the builds and up again, so that each is installed once a round.

    It starts with the newest, which every report runs on, and turns where the builds that it
    installed last are still stored.
    """

    def __init__(self) -> None:
        self.round = 1
        self._at: Place | None = None

    def next_stop(self, calls: Collection[Place]) -> Place:
        at, down = self._at, self.round % 2
        ahead = [call for call in calls if at is None or (call <= at if down else call >= at)]
        if not ahead:
            self.round += 1
            return self.next_stop(calls)
        self._at = max(ahead) if down else min(ahead)
        return self._at


class Rounds:
    def __init__(self, jobs: int, cancellation: Cancellation, progress: Progress) -> None:
        self._jobs, self._cancellation, self._progress = jobs, cancellation, progress
        self._waiting: dict[Place | None, deque[Task]] = {}
        self._running: dict[Future[Any], Task] = {}
        self._lift = Lift()
        self._done = 0
        self._served: Counter[Place] = Counter()
        # Versions that several tasks have run on, or are waiting for, since their install.
        self.crowded: set[str] = set()

    def add(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._waiting.setdefault(task.place, deque()).append(task)

    def run(self) -> None:
        """Until no task is left, or the work is cancelled."""
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                while self._start_some(pool):
                    for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                        self.add(self._running.pop(future).then(future))
                        self._done += 1
                        if self._done % REPORT_EVERY == 0:
                            self._report(f"round {self._lift.round}")
            except BaseException:
                self._cancellation.cancel()
                raise

    def _start_some(self, pool: ThreadPoolExecutor) -> bool:
        while len(self._running) < self._jobs and not self._cancellation.cancelled:
            # What is stored comes first, since the next install may evict it.
            ready = [place for place in self._waiting if place is None or place.is_stored()]
            installing = {task.place for task in self._running.values()}
            calls = [place for place in self._waiting if place and place not in installing]
            if not (ready or calls):
                break
            place = ready[0] if ready else self._go_to(calls)
            queue = self._waiting[place]
            if place:
                is_crowded = self._served[place] + len(queue) >= CROWD
                (self.crowded.add if is_crowded else self.crowded.discard)(str(place.version))
                self._served[place] += 1
            task = queue.popleft()
            if not queue:
                del self._waiting[place]
            self._running[pool.submit(task.work)] = task
        return bool(self._running)

    def _go_to(self, calls: Collection[Place]) -> Place:
        place = self._lift.next_stop(calls)
        del self._served[place]
        self._report(f"round {self._lift.round}: torch {place.version}")
        return place

    def _report(self, stage: str) -> None:
        left = len(self._running) + sum(map(len, self._waiting.values()))
        self._progress.stage(stage, self._done, left)
