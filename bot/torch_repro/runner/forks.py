"""Runs many scripts on a build quickly, by forking them from a process that has imported torch."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from torch_repro.features.workarounds.catalogue import Entry
from torch_repro.features.workarounds.matching import Check
from torch_repro.model.attempt import Attempt, Observation, Spec
from torch_repro.runner.executor import Executor, called_standin
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.util.errors import ObstacleError


class Forker:
    """For the attempts of one report on one build. It starts its sandbox when first asked."""

    def __init__(
        self,
        provisioner: Provisioner,
        version: str,
        needs: Needs,
        modules: tuple[str, ...],
        warm: bool,
    ) -> None:
        self._provisioner, self._modules, self._warm = provisioner, modules, warm
        self._wanted = provisioner.wanted(version, needs)
        self._held = ExitStack()
        self._sandbox: LiveSandbox | None = None

    def run(self, spec: Spec) -> Observation:
        if self._sandbox is None:
            opening = self._provisioner.open(self._wanted, warm=self._warm)
            self._sandbox, _ = self._held.enter_context(opening)
        seen = self._sandbox.run(spec.model_copy(update={"fork_with": self._modules}))
        if called_standin(seen) and not self._wanted.full:
            self.close()
            self._wanted = replace(self._wanted, full=True)
            return self.run(spec)
        return seen

    def close(self) -> None:
        self._sandbox = None
        self._held.close()


class ForkSession:
    """Holds at most one sandbox open, so that it needs no more memory than one run."""

    def __init__(self, executor: Executor, *, warm: bool = False) -> None:
        self._executor, self._warm = executor, warm
        self._forker: Forker | None = None
        self._serves: tuple[str, Needs] | None = None

    def close(self) -> None:
        if self._forker:
            self._forker.close()
        self._forker = self._serves = None

    def attempt(
        self, version: str, needs: Needs, spec: Spec, repeat: int = 0, *, fork: bool = True
    ) -> Attempt:
        self._executor.cancellation.check()
        if fork and can_fork(spec):
            # The sandbox ends if a warm import fails. A new process then gives the answer.
            with suppress(ObstacleError):
                seen = self._forker_for(version, needs).run(spec)
                # Some scripts hang only because they were forked.
                if not seen.limit:
                    return Attempt(observation=seen)
        self.close()
        return self._executor.attempt(version, needs, spec, repeat)

    def check(self, entry: Entry, version: str, needs: Needs) -> Check:
        about = entry.about
        specs = (
            Spec(script=script, env=about.env, processes=about.processes)
            for script in (entry.failing, entry.workaround)
        )
        return Check(*(self.attempt(version, needs, spec) for spec in specs))

    def _forker_for(self, version: str, needs: Needs) -> Forker:
        if self._forker is None or self._serves != (version, needs):
            self.close()
            modules = ("torch", "torch._dynamo") if needs.compiles else ("torch",)
            warm = self._warm or self._executor.warms(version)
            self._forker = Forker(self._executor.provisioner, version, needs, modules, warm)
            self._serves = version, needs
        return self._forker


def can_fork(spec: Spec) -> bool:
    """Torch reads most variables on import, whoever sets them. torchrun starts processes."""
    sets_variables = any("environ" in text for text in (spec.script, *spec.files.values()))
    return not (spec.env or spec.processes or sets_variables)
