"""Live sandboxes, one for each build, whose attempts are forked from a warmed process."""

from contextlib import ExitStack
from dataclasses import replace

from torch_repro.driver.bench import called_standin
from torch_repro.driver.workshop import Needs, Workshop
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.sandbox.model import Observation, Spec


class Forker:
    """For the attempts of one report on one build. It starts its sandbox when first asked."""

    def __init__(
        self, workshop: Workshop, version: str, needs: Needs, modules: tuple[str, ...], warm: bool
    ) -> None:
        self._workshop, self._modules, self._warm = workshop, modules, warm
        self._wanted = workshop.wanted(version, needs)
        self._held = ExitStack()
        self._sandbox: LiveSandbox | None = None

    def run(self, spec: Spec) -> Observation:
        if self._sandbox is None:
            opening = self._workshop.open(self._wanted, warm=self._warm)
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
