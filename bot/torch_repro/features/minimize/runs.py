"""Runs the shorter scripts of a minimisation, and tells whether each still does what it must."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count

from torch_repro.checks.judge import spec_for
from torch_repro.features.minimize.predicates import Mode
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.features.minimize.targets import Demand
from torch_repro.model.attempt import Observation, Spec
from torch_repro.model.case import Case, Probe
from torch_repro.model.reading import Repro
from torch_repro.runner.executor import Executor
from torch_repro.runner.forks import Forker, can_fork
from torch_repro.runner.probes import needs_for
from torch_repro.util.cancellation import CancelledError
from torch_repro.util.errors import ObstacleError

# Tried in turn. Much of torch imports Dynamo on first use, and that takes as long as torch itself.
WARM_IMPORTS = (("torch", "torch._dynamo"), ("torch",))
# A shorter script that takes far longer than the original has gained an endless loop.
SLOWER, SLACK_SECONDS = 3, 10
OUT_OF_TIME = "the time budget ran out"


class MinimizeRuns:
    def __init__(self, case: Case, repro: Repro, executor: Executor, seconds: float) -> None:
        self._claim, self._repro, self._executor = case.claim, repro, executor
        self._case = case
        self._deadline = time.monotonic() + seconds
        self._forkers: dict[Probe, Forker] = {}
        self._held = ExitStack()
        self.runs = 0

    def close(self) -> None:
        self._held.close()

    def check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise StoppedError(OUT_OF_TIME)

    def prepare(self, demand: Demand, script: str) -> bool:
        """Whether the script meets the demand. Where it does when forked, later ones are too."""
        probe, provisioner = demand.probe, self._executor.provisioner
        repro = self._repro
        own = Spec(script=script, files=repro.files, env=repro.env, processes=repro.processes)
        for modules in WARM_IMPORTS if can_fork(own) and probe not in self._forkers else ():
            needs = needs_for(self._case, probe)
            forker = Forker(provisioner, probe.version, needs, modules, demand.seen.compiled_cpp)
            self._forkers[probe] = self._held.enter_context(closing(forker))
            # The sandbox ends where a build lacks the module.
            with _stopping_on_cancel(), suppress(ObstacleError):
                if self._meets(demand, script, 0, forker, retry=False):
                    return True
            self._forkers.pop(probe).close()
        return self.quickly(demand, script)

    def quickly(self, demand: Demand, script: str, seed: int = 0) -> bool:
        with _stopping_on_cancel(), _stopping_on_obstacle():
            forker = self._forkers.get(demand.probe)
            return self._meets(demand, script, seed, forker, retry=True)

    def afresh(self, demand: Demand, script: str, seed: int = 0) -> bool:
        """In a new sandbox and a new process, as the inquiry ran the original."""
        repeats = count()

        def run(mode: Mode) -> Observation:
            return self._run_anew(self._spec(demand, script, mode, seed), demand, next(repeats))

        with _stopping_on_cancel(), _stopping_on_obstacle():
            return demand.test(script, run)

    def observe(self, demand: Demand, script: str) -> Observation:
        return self.run(demand, self._spec(demand, script, "as_written", 0))

    def run(self, demand: Demand, spec: Spec) -> Observation:
        """On the demand's build, in a new sandbox."""
        with _stopping_on_cancel(), _stopping_on_obstacle():
            return self._run_anew(spec, demand, 0)

    def _meets(
        self, demand: Demand, script: str, seed: int, forker: Forker | None, *, retry: bool
    ) -> bool:
        repeats = count()

        def run(mode: Mode) -> Observation:
            self.check_time()
            patience = demand.seen.seconds * SLOWER + SLACK_SECONDS
            seconds = min(patience, self._deadline - time.monotonic())
            spec = self._spec(demand, script, mode, seed).model_copy(update={"seconds": seconds})
            seen = None
            if forker:
                self.runs += 1
                seen = forker.run(spec)
            # Some scripts hang only because they were forked.
            if seen is None or (retry and seen.limit == "time" and seconds == patience):
                seen = self._run_anew(spec, demand, next(repeats))
            if seen.limit == "time":
                self.check_time()
            return seen

        return demand.test(script, run)

    def _spec(self, demand: Demand, script: str, mode: Mode, seed: int) -> Spec:
        spec = spec_for(self._repro, self._claim, replace(demand.probe, mode=mode))
        return spec.model_copy(update={"script": script, "seed": seed})

    def _run_anew(self, spec: Spec, demand: Demand, repeat: int) -> Observation:
        self.runs += 1
        needs = needs_for(self._case, demand.probe)
        attempt = self._executor.attempt(demand.probe.version, needs, spec, repeat)
        if attempt.observation is None:
            assert attempt.obstacle
            raise ObstacleError(attempt.obstacle.kind, attempt.obstacle.subject)
        return attempt.observation


@contextmanager
def _stopping_on_cancel() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise StoppedError(OUT_OF_TIME) from error


@contextmanager
def _stopping_on_obstacle() -> Iterator[None]:
    try:
        yield
    except ObstacleError as error:
        raise StoppedError(f"a run could not be made ({error.subject})") from error
