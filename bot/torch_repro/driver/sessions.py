"""Runs several scripts on a build, forked from one warmed process where that is sound."""

from contextlib import suppress

from torch_repro.catalogue.checking import Check
from torch_repro.catalogue.model import Entry
from torch_repro.driver.bench import Bench
from torch_repro.driver.forking import Forker
from torch_repro.driver.workshop import Needs
from torch_repro.errors import ObstacleError
from torch_repro.inquiry.model import Attempt
from torch_repro.sandbox.model import Spec


class Session:
    """Holds at most one sandbox open, so that it needs no more memory than one run."""

    def __init__(self, bench: Bench, *, warm: bool = False) -> None:
        self._bench, self._warm = bench, warm
        self._forker: Forker | None = None
        self._serves: tuple[str, Needs] | None = None

    def close(self) -> None:
        if self._forker:
            self._forker.close()
        self._forker = self._serves = None

    def attempt(
        self, version: str, needs: Needs, spec: Spec, repeat: int = 0, *, fork: bool = True
    ) -> Attempt:
        self._bench.workshop.cancellation.check()
        if fork and can_fork(spec):
            # The sandbox ends if a warm import fails. A new process then gives the answer.
            with suppress(ObstacleError):
                seen = self._forker_for(version, needs).run(spec)
                # Some scripts hang only because they were forked.
                if not seen.limit:
                    return Attempt(observation=seen)
        self.close()
        return self._bench.attempt(version, needs, spec, repeat)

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
            warm = self._warm or self._bench.warms(version)
            self._forker = Forker(self._bench.workshop, version, needs, modules, warm)
            self._serves = version, needs
        return self._forker


def can_fork(spec: Spec) -> bool:
    """Torch reads most variables on import, whether the launcher or the script sets them."""
    sets_variables = any("environ" in text for text in (spec.script, *spec.files.values()))
    return not (spec.env or spec.processes or sets_variables)
