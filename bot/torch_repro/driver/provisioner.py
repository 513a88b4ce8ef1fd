"""Provides sandboxes: it picks a build's Python, installs its layers and mounts them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial

from packaging.version import Version

from torch_repro.builds.bytecode import WITHOUT_PREFIX, bytecode_recipe
from torch_repro.builds.gpus import Gpu, cuda_version, unfit_reason
from torch_repro.builds.indexes import TorchWheels
from torch_repro.builds.installer import BuildRequest, Installer, commit_of
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.pythons import python_preference, usable_pythons
from torch_repro.builds.store import Recipe, Store
from torch_repro.builds.tools import Tools
from torch_repro.cancellation import Cancellation
from torch_repro.driver.attempt_cache import AttemptCache
from torch_repro.driver.environments import environment_of, harness_recipe
from torch_repro.driver.gpu_lock import gpu_lock
from torch_repro.driver.toolchain import toolchain_recipe
from torch_repro.errors import ObstacleError
from torch_repro.options import NEWEST_PYTHON
from torch_repro.progress import Progress
from torch_repro.sandbox.backend import Backend
from torch_repro.sandbox.live import LiveSandbox, open_sandbox
from torch_repro.sandbox.model import Environment, Limits


@dataclass(frozen=True)
class Needs:
    """What a script asks of its environment."""

    compiles: bool = False
    packages: Mapping[str, str | None] = field(default_factory=dict)
    python: str | None = None
    # No other Python will do.
    python_is_fixed: bool = False
    report_date: date | None = None
    # The allowed distributions by import name. One is added if a run fails to import it.
    on_demand: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Provisioner:
    installer: Installer
    interpreters: Interpreters
    backend: Backend
    limits: Limits
    builds: Mapping[str, TorchWheels]
    # Empty for runs on the CPU.
    gpus: Sequence[Gpu] = ()
    attempt_cache: AttemptCache | None = None

    @property
    def store(self) -> Store:
        return self.installer.store

    @property
    def progress(self) -> Progress:
        return self.installer.progress

    @property
    def cancellation(self) -> Cancellation:
        return self.installer.tools.cancellation

    @contextmanager
    def stopped_by(self, cancellation: Cancellation) -> Iterator["Provisioner"]:
        """For work that can be cancelled on its own, and also ends when all work does."""
        with self.cancellation.stopping(cancellation.cancel):
            yield replace(self, installer=replace(self.installer, tools=Tools(cancellation)))

    def is_stored(self, wanted: BuildRequest) -> bool:
        return self.store.has(self.torch_recipe(wanted))

    def torch_recipe(self, wanted: BuildRequest) -> Recipe:
        return self.installer.torch_recipe(wanted)

    def wanted(self, version: str, needs: Needs) -> BuildRequest:
        if version not in self.builds:
            raise ObstacleError("install", f"no index lists torch {version} any more")
        build = self.builds[version]
        if reason := next(filter(None, (unfit_reason(build, gpu) for gpu in self.gpus)), None):
            raise ObstacleError("hardware", reason)
        usable = usable_pythons(build, compiles=needs.compiles)
        preference = python_preference(self.builds.values(), needs.python)
        if needs.python == NEWEST_PYTHON:
            preference.sort(key=Version, reverse=True)
        elif needs.python_is_fixed:
            preference = [python for python in preference if python == needs.python]
        for python in (python for python in preference if python in usable):
            if interpreter := self.interpreters.recipe(python):
                full = bool(self.gpus)
                return BuildRequest(
                    build, python, interpreter, full, needs.packages, needs.report_date
                )
        if needs.python_is_fixed and needs.python not in usable:
            raise ObstacleError("python", f"torch {version} cannot run it on Python {needs.python}")
        missing = " or ".join(python for python in preference if python in usable)
        raise ObstacleError("python", f"Python {missing}, which is not installed")

    def cuda_line(self, wanted: BuildRequest) -> str:
        return str(cuda_version(wanted.build).major) if self.gpus else "cpu"

    @contextmanager
    def open(
        self, wanted: BuildRequest, *, warm: bool = False, bytecode: bool = False
    ) -> Iterator[tuple[LiveSandbox, str | None]]:
        """A sandbox on the build, and the build's commit.

        `bytecode` makes that layer, and `warm` the toolchain too. Stored ones are always used.
        """
        store, line = self.store, self.cuda_line(wanted)
        with ExitStack() as held:
            layers = held.enter_context(self.installer.compose(wanted))
            layers["harness"] = held.enter_context(store.use(harness_recipe()))

            def add_cache(role: str, recipe: Recipe, make: bool) -> None:
                if make or store.has(recipe):
                    # Without it a run is slower, but no less right.
                    with suppress(ObstacleError):
                        layers[role] = held.enter_context(store.use(recipe))

            torch = self.installer.torch_recipe(wanted)
            compiled = bytecode_recipe(self.installer, torch.label, layers)
            add_cache("bytecode", compiled, (bytecode or warm) and wanted.python != WITHOUT_PREFIX)
            toolchain = toolchain_recipe(
                torch,
                self.backend.identity(line),
                environment_of(layers, line),
                self.start,
                self.progress,
            )
            add_cache("toolchain", toolchain, warm)
            environment = environment_of(layers, line, tuple(gpu.uuid for gpu in self.gpus))
            yield held.enter_context(self.start(environment)), commit_of(layers["torch"])

    def start(self, environment: Environment) -> AbstractContextManager[LiveSandbox]:
        turn = partial(gpu_lock, self.store, environment.gpus, self.cancellation)
        return open_sandbox(self.backend, environment, self.limits, self.cancellation, turn)
