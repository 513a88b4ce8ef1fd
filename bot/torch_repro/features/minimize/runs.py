"""Runs the shorter scripts of a minimisation, and tells whether each still does what it must."""

import time
from functools import partial
from itertools import count

from torch_repro.features.minimize.predicates import Mode
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.features.minimize.targets import Demand
from torch_repro.features.stage import OUT_OF_TIME
from torch_repro.model.attempt import Observation
from torch_repro.runner.executor import Executor
from torch_repro.runner.forks import ForkSession
from torch_repro.runner.probes import make_attempt
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.util.cancellation import CancelledError

# A shorter script that takes far longer than the original has gained an endless loop.
SLOWER, SLACK_SECONDS = 3, 10


class MinimizeRuns:
    def __init__(self, failure: KnownFailure, executor: Executor, seconds: float) -> None:
        self._failure, self._executor = failure, executor
        self._deadline = time.monotonic() + seconds
        # By build, for those on which a forked attempt does what a new process does.
        self._sessions: dict[str, ForkSession] = {}
        self.runs = 0

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise StoppedError(OUT_OF_TIME)

    def prepare(self, demand: Demand, script: str) -> bool:
        """Whether the script meets the demand. Where it does when forked, later ones are too."""
        for with_dynamo in (True, False):
            warm = demand.seen.compiled_cpp
            self._sessions[demand.build] = ForkSession(
                self._executor, warm=warm, with_dynamo=with_dynamo
            )
            if self.quickly(demand, script):
                return True
            self._sessions.pop(demand.build).close()
        return self.quickly(demand, script)

    def quickly(self, demand: Demand, script: str, seed: int = 0) -> bool:
        runner, repeats = self._sessions.get(demand.build, self._executor), count()

        def run(mode: Mode) -> Observation:
            self.check_time()
            seconds = min(
                demand.seen.seconds * SLOWER + SLACK_SECONDS, self._deadline - time.monotonic()
            )
            seen = self._observe(
                runner, demand, mode, next(repeats), script=script, seed=seed, seconds=seconds
            )
            if seen.limit == "time":
                self.check_time()
            return seen

        return demand.test(script, run)

    def afresh(self, demand: Demand, script: str, seed: int = 0) -> bool:
        """In a new sandbox and a new process, as the search ran the original."""
        repeats = count()
        return demand.test(
            script,
            lambda mode: self._observe(
                self._executor, demand, mode, next(repeats), script=script, seed=seed
            ),
        )

    def run(self, demand: Demand, **spec: object) -> Observation:
        return self._observe(self._executor, demand, "as_written", 0, **spec)

    def _observe(
        self,
        runner: Executor | ForkSession,
        demand: Demand,
        mode: Mode,
        repeat: int,
        **spec: object,
    ) -> Observation:
        self.runs += 1
        try:
            variant = Variant(partial(make_attempt, runner), demand.build)
            attempt = self._failure.attempt(variant, mode, repeat, **spec)
        except CancelledError as error:
            raise StoppedError(OUT_OF_TIME) from error
        if attempt.observation is None:
            assert attempt.obstacle
            raise StoppedError(f"a run could not be made ({attempt.obstacle.subject})")
        return attempt.observation
