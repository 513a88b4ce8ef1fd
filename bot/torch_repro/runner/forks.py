"""Runs many scripts on a build quickly, by forking them from a process that has imported torch."""

from contextlib import ExitStack
from dataclasses import replace

from torch_repro.builds.installer import BuildRequest
from torch_repro.model.attempt import Attempt, Observation, Spec
from torch_repro.runner.executor import Executor, called_standin
from torch_repro.runner.provisioner import Needs
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.util.errors import ObstacleError


class ForkSession:
    """Holds at most one sandbox open, so that it needs no more memory than one run."""

    def __init__(
        self, executor: Executor, *, warm: bool = False, with_dynamo: bool = False
    ) -> None:
        """`with_dynamo` imports that for any script, since much of torch does so on first use."""
        self._executor, self._warm, self._with_dynamo = executor, warm, with_dynamo
        self._held = ExitStack()
        self._open: tuple[BuildRequest, LiveSandbox] | None = None
        # The builds on which a script has called a library that a slim build lacks.
        self._full: set[str] = set()

    def close(self) -> None:
        self._open = None
        self._held.close()

    def attempt(self, version: str, needs: Needs, spec: Spec, repeat: int = 0) -> Attempt:
        """As `Executor.attempt`, which makes the attempt where forking gives no answer."""
        self._executor.cancellation.check()
        try:
            seen = self._forked(version, needs, spec) if can_fork(spec) else None
        except ObstacleError:
            # The sandbox ends if a warm import fails.
            seen, self._with_dynamo = None, False
        # Some scripts hang only because they were forked.
        if seen and not seen.limit:
            return Attempt(observation=seen)
        self.close()
        return self._executor.attempt(version, needs, spec, repeat)

    def _forked(self, version: str, needs: Needs, spec: Spec) -> Observation:
        provisioner = self._executor.provisioner
        wanted = provisioner.wanted(version, needs)
        wanted = replace(wanted, full=wanted.full or version in self._full)
        if self._open is None or self._open[0] != wanted:
            self.close()
            opening = provisioner.open(wanted, warm=self._warm or self._executor.warms(version))
            self._open = wanted, self._held.enter_context(opening)[0]
        modules = ("torch", "torch._dynamo") if needs.compiles or self._with_dynamo else ("torch",)
        seen = self._open[1].run(spec.but(fork_with=modules))
        if called_standin(seen) and not wanted.full:
            self._full.add(version)
            return self._forked(version, needs, spec)
        return seen


def can_fork(spec: Spec) -> bool:
    """Torch reads most variables on import, whoever sets them. torchrun starts processes."""
    sets_variables = any("environ" in text for text in (spec.script, *spec.files.values()))
    return not (spec.env or spec.processes or sets_variables)
