"""Makes the attempts of one report."""

from dataclasses import replace

from torch_repro.builds.installer import Wanted
from torch_repro.builds.standins import CALLED_EXIT_CODE, CALLED_MARKER
from torch_repro.driver.environments import VARIABLES, harness_recipe
from torch_repro.driver.workshop import Needs, Workshop
from torch_repro.errors import ObstacleError
from torch_repro.finding import Obstacle
from torch_repro.inquiry.model import Attempt
from torch_repro.sandbox.model import Observation, Spec
from torch_repro.versions import resolve_name


class Bench:
    def __init__(self, workshop: Workshop) -> None:
        self.workshop = workshop
        # Warming costs as much as a cold run and saves half of one. That pays only on the latest
        # release, which every report runs on, and only once a script is seen to need it.
        self._latest = resolve_name("stable", list(workshop.builds))
        self._compiles_cpp = False

    def attempt(self, version: str, needs: Needs, spec: Spec, repeat: int = 0) -> Attempt:
        python = None
        try:
            wanted = self.workshop.wanted(version, needs)
            python = wanted.python
            attempt = self._attempt(wanted, spec, repeat)
            if not wanted.full and attempt.observation and called_standin(attempt.observation):
                attempt = self._attempt(replace(wanted, full=True), spec, repeat)
        except ObstacleError as error:
            return Attempt(python=python, obstacle=Obstacle(kind=error.kind, subject=error.subject))
        return attempt

    def _attempt(self, wanted: Wanted, spec: Spec, repeat: int) -> Attempt:
        workshop, memory = self.workshop, self.workshop.memory
        inputs = [
            workshop.installer.torch_recipe(wanted).name,
            [wanted.interpreter.name, wanted.full, wanted.packages, wanted.report_date],
            [harness_recipe().name, VARIABLES, workshop.limits.model_dump()],
            [workshop.backend.identity(workshop.cuda_line(wanted)), workshop.gpus],
            [spec.model_dump(), repeat],
        ]
        attempt = memory.recall(inputs) if memory else None
        if attempt is None:
            warm = self._compiles_cpp and wanted.build.version == self._latest
            with workshop.open(wanted, warm=warm) as (sandbox, commit):
                attempt = Attempt(
                    python=wanted.python, observation=sandbox.run(spec), commit=commit
                )
            if memory:
                memory.remember(inputs, attempt)
        self._compiles_cpp |= bool(attempt.observation and attempt.observation.compiled_cpp)
        return attempt


def called_standin(seen: Observation) -> bool:
    return seen.exit_code == CALLED_EXIT_CODE or CALLED_MARKER in seen.stderr + seen.stdout
