"""Provides sandboxes: it picks a build's Python, installs its layers and mounts them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

from packaging.version import Version

from torch_repro.builds.bytecode import compile_dynamo
from torch_repro.builds.gpus import Gpu, cuda_version, unfit_reason
from torch_repro.builds.installer import BuildRequest, Installer
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import TorchWheels, python_preference, usable_pythons
from torch_repro.builds.store import Recipe, Store
from torch_repro.builds.tools import Tools
from torch_repro.model.config import Limits
from torch_repro.model.library import Additions
from torch_repro.model.options import NEWEST_PYTHON
from torch_repro.runner.attempt_cache import AttemptCache
from torch_repro.runner.environments import (
    commit_in,
    environment_of,
    harness_recipe,
    toolchain_recipe,
)
from torch_repro.runner.gpu_shares import GpuShares, gpu_lock
from torch_repro.runner.health import start_fault
from torch_repro.sandbox.backend import Backend, Environment, UnavailableError
from torch_repro.sandbox.live import LiveSandbox, open_sandbox
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress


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
    additions: Additions = field(default_factory=Additions)
    # None for all that there are.
    most_gpus: int | None = None
    # It compiles CUDA code of its own.
    nvcc: bool = False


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
    # Changes each sandbox's environment, given its layers. What it opens is held for the sandbox.
    adapt: Callable[[Environment, Mapping[str, Path], ExitStack], Environment] | None = None
    # The builds whose own index failed, and for which PyPI's wheels stand in from then on.
    _replaced: set[TorchWheels] = field(default_factory=set, compare=False)
    # Whether a host's interpreter starts in an image, by its layer and the CUDA line.
    _starts: dict[tuple[str, str], bool] = field(default_factory=dict, compare=False)
    # Why the image of a CUDA line cannot be had.
    _without_image: dict[str, str] = field(default_factory=dict, compare=False)
    _shares: GpuShares = field(default_factory=GpuShares, compare=False)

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

        def stop() -> None:
            (cancellation.interrupt if self.cancellation.interrupted else cancellation.cancel)()

        with self.cancellation.stopping(stop):
            yield replace(self, installer=replace(self.installer, tools=Tools(cancellation)))

    def is_stored(self, wanted: BuildRequest) -> bool:
        return self.store.has(self.torch_recipe(wanted))

    def has_room_for(self, wanted: BuildRequest) -> bool:
        return self.store.has_room(self.torch_recipe(wanted).expected_bytes)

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
        fits = partial(self._fits_image, self._line_of(build))
        for python in (python for python in preference if python in usable):
            if interpreter := self.interpreters.recipe(python, fits):
                full = bool(self.gpus)
                return self.served(
                    BuildRequest(
                        build,
                        python,
                        interpreter,
                        full,
                        needs.packages,
                        needs.report_date,
                        needs.additions,
                        has_gpu=full,
                        most_gpus=needs.most_gpus,
                        nvcc=full and needs.nvcc,
                    )
                )
        if needs.python_is_fixed and needs.python not in usable:
            raise ObstacleError("python", f"torch {version} cannot run it on Python {needs.python}")
        missing = [python for python in preference if python in usable]
        why = "is not installed"
        if any(map(self.interpreters.installed, missing)):
            why = "is installed only as a build that does not start in the sandbox"
        raise ObstacleError("python", f"Python {' or '.join(missing)}, which {why}")

    def served(self, wanted: BuildRequest) -> BuildRequest:
        """The request as it is really installed: on PyPI's wheels, once the build's own failed."""
        return (wanted.build in self._replaced and self._on_pypi(wanted)) or wanted

    def cuda_line(self, wanted: BuildRequest) -> str:
        return self._line_of(wanted.build)

    def sandbox_identity(self, cuda_line: str) -> str:
        """An image that cannot be had costs the builds that need it, and is asked for once."""
        if cuda_line not in self._without_image:
            try:
                return self.backend.identity(cuda_line)
            except UnavailableError as error:
                self.progress.say(str(error))
                self._without_image[cuda_line] = f"no image for CUDA {cuda_line} could be made"
        raise ObstacleError("sandbox", self._without_image[cuda_line])

    def _line_of(self, build: TorchWheels) -> str:
        return str(cuda_version(build).major) if self.gpus else "cpu"

    def _fits_image(self, line: str, interpreter: Recipe) -> bool:
        """A host's Python may need a newer C library than an image has."""
        if not self.backend.has_own_libraries:
            return True
        if (key := (interpreter.name, line)) not in self._starts:
            identity = self.sandbox_identity(line)
            if fault := start_fault(interpreter, self.store, identity, line, self.start):
                self.progress.say(f"the host's {interpreter.label} is of no use: {fault}")
            self._starts[key] = not fault
        return self._starts[key]

    def _on_pypi(self, wanted: BuildRequest) -> BuildRequest | None:
        other = wanted.build.fallback
        if other is None or wanted.python not in other.pythons:
            return None
        is_unfit = any(unfit_reason(other, gpu) for gpu in self.gpus)
        return None if is_unfit else replace(wanted, build=other)

    @contextmanager
    def composed(self, wanted: BuildRequest) -> Iterator[dict[str, Path]]:
        """The build's layers by their roles, without a sandbox."""
        with ExitStack() as held:
            yield self._compose(self.served(wanted), held)

    def _compose(self, wanted: BuildRequest, held: ExitStack) -> dict[str, Path]:
        try:
            return held.enter_context(self.installer.compose(wanted))
        except ObstacleError as error:
            if error.kind != "install" or not (other := self._on_pypi(wanted)):
                raise
            self.progress.say(f"{error.subject}; trying PyPI's wheels")
            try:
                layers = held.enter_context(self.installer.compose(other))
            except ObstacleError:
                raise error from None
            self._replaced.add(wanted.build)
            return layers

    @contextmanager
    def open(
        self, wanted: BuildRequest, *, warm: bool = False
    ) -> Iterator[tuple[LiveSandbox, str | None]]:
        """A sandbox on the build, and the build's commit."""
        with ExitStack() as held:
            environment = self.environment(wanted, held, warm=warm)
            yield held.enter_context(self.start(environment)), commit_in(environment)

    def environment(
        self,
        wanted: BuildRequest,
        held: ExitStack,
        *,
        warm: bool = False,
        bytecode: bool = False,
        cold: bool = False,
    ) -> Environment:
        """Installs the build. Its layers stay in the store for as long as they are `held`.

        `bytecode` compiles Dynamo, and `warm` makes the toolchain too. A stored toolchain is always
        used, except with `cold`: builds that are timed must all compile without one.
        """
        store = self.store
        layers = self._compose(self.served(wanted), held)
        wanted = self.served(wanted)
        line = self.cuda_line(wanted)
        layers["harness"] = held.enter_context(store.use(harness_recipe()))
        if bytecode or warm:
            compile_dynamo(layers, store, self.installer.tools, self.progress)
        toolchain = toolchain_recipe(
            self.torch_recipe(wanted),
            self.sandbox_identity(line),
            environment_of(layers, line),
            self.start,
            self.progress,
        )
        if not cold and (warm or store.has(toolchain)):
            # Without it a run is slower, but no less right.
            with suppress(ObstacleError):
                layers["toolchain"] = held.enter_context(store.use(toolchain))
        environment = environment_of(layers, line, tuple(gpu.uuid for gpu in self.gpus))
        environment = replace(environment, most_gpus=wanted.most_gpus)
        return self.adapt(environment, layers, held) if self.adapt else environment

    @contextmanager
    def start(self, environment: Environment) -> Iterator[LiveSandbox]:
        with self._shares.take(self.store, environment.gpus, environment.most_gpus) as gpus:
            own, turn = (
                replace(environment, gpus=gpus),
                partial(gpu_lock, self.store, gpus, self.cancellation),
            )
            with open_sandbox(self.backend, own, self.limits, self.cancellation, turn) as sandbox:
                yield sandbox
