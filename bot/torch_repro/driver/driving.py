"""Runs one inquiry to its end, or to the end of its time."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from torch_repro.builds.installer import Wanted
from torch_repro.cancellation import Cancellation, CancelledError
from torch_repro.driver.bench import Bench
from torch_repro.driver.prefetching import Prefetcher
from torch_repro.driver.workshop import Needs, Workshop
from torch_repro.errors import ObstacleError
from torch_repro.inquiry.model import Attempt, Case, History, Probe
from torch_repro.inquiry.planning import next_step
from torch_repro.inquiry.specs import spec_for
from torch_repro.reading.model import Repro
from torch_repro.sandbox.backend import MB
from torch_repro.sandbox.model import Limits

# A step seldom has more probes than this.
MOST_JOBS = 4

Item = TypeVar("Item")


def jobs_that_fit(limits: Limits) -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(MOST_JOBS, len(os.sched_getaffinity(0)), memory // (limits.memory_mb * MB)))


@contextmanager
def time_budget(seconds: float, cancellation: Cancellation) -> Iterator[float]:
    """Gives the deadline, by `time.monotonic`."""
    timer = threading.Timer(seconds, cancellation.cancel)
    timer.daemon = True
    timer.start()
    try:
        yield time.monotonic() + seconds
    finally:
        timer.cancel()


def side_by_side(
    work: Callable[[Item], None], items: Sequence[Item], jobs: int, cancellation: Cancellation
) -> None:
    """An interrupt or an error stops the other threads' sandboxes and installs too."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(work, items))
        except BaseException:
            cancellation.cancel()
            raise


def needs_of(case: Case, repro: Repro, python: str | None = None) -> Needs:
    reporter, fixed = case.reading.reporter, python or case.options.python
    packages = {name: reporter.packages.get(name) for name in repro.packages}
    return Needs(repro.compiles, packages, fixed or reporter.python, bool(fixed), case.created)


def wanted_for(case: Case, workshop: Workshop, probe: Probe) -> Wanted | None:
    """None where the probe has an obstacle, which its attempt will name."""
    needs = needs_of(case, case.reading.candidates[probe.candidate], probe.python)
    try:
        return workshop.wanted(probe.version, needs)
    except ObstacleError:
        return None


def stored_builds(case: Case, workshop: Workshop) -> frozenset[str]:
    """Those that the likeliest script can run on without an install."""
    names = " ".join(entry.name for entry in workshop.installer.store.entries())
    # Asking for any other build could download an interpreter.
    named = (version for version in case.builds if f"torch-{version}-" in names)
    return frozenset(
        version
        for version in named
        if (wanted := wanted_for(case, workshop, Probe(0, version))) and workshop.is_stored(wanted)
    )


def make_attempt(case: Case, bench: Bench, probe: Probe) -> Attempt:
    repro = case.reading.candidates[probe.candidate]
    needs, spec = needs_of(case, repro, probe.python), spec_for(repro, case.reading.claim, probe)
    return bench.attempt(probe.version, needs, spec, probe.repeat)


def drive(case: Case, bench: Bench, jobs: int) -> History:
    """All that was run before the inquiry ended or was cancelled."""
    workshop = bench.workshop
    progress, cancellation = workshop.installer.progress, workshop.cancellation
    history: dict[Probe, Attempt] = {}

    def execute(probe: Probe) -> None:
        cancellation.check()
        with progress.task(f"running {describe(probe)}"):
            history[probe] = make_attempt(case, bench, probe)

    def builds_of(probes: Sequence[Probe]) -> list[Wanted]:
        return [wanted for probe in probes if (wanted := wanted_for(case, workshop, probe))]

    with suppress(CancelledError), closing(Prefetcher(workshop)) as prefetcher:
        while step := next_step(case, history):
            progress.stage(step.purpose, len(history), len(step.probes) + step.later)
            prefetcher.aim(builds_of(step.probes), builds_of(step.likely), jobs - len(step.probes))
            side_by_side(execute, step.probes, jobs, cancellation)
    return history


def describe(probe: Probe) -> str:
    return "".join((
        f"script {probe.candidate + 1} on {probe.version}",
        f" with Python {probe.python}" if probe.python else "",
        " with compilation off" if probe.mode == "eager" else "",
        f" (attempt {probe.repeat + 1})" if probe.repeat else "",
    ))  # fmt: skip
