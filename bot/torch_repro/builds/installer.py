"""Installs a build of torch and the packages beside it, as layers of the store."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

from torch_repro.builds.bytecode import STANDINS, compile_packages, host_variables
from torch_repro.builds.hub_models import model_recipe, role_of
from torch_repro.builds.libraries import plan_packages, resolve_packages
from torch_repro.builds.library_source import source_recipe
from torch_repro.builds.listing import TorchWheels
from torch_repro.builds.resolving import (
    OwnIndexError,
    Pins,
    Resolver,
    day_of_build_tools,
    format_pins,
    parse_pins,
)
from torch_repro.builds.sharing import share_files
from torch_repro.builds.store import GB, SITE, Recipe, Store
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.model.axis import numpy_for
from torch_repro.model.finding import ObstacleKind
from torch_repro.model.library import Additions
from torch_repro.util.errors import ObstacleError
from torch_repro.util.progress import Progress

# A new build is compared with this many, which hold what they shared with earlier ones.
MOST_SHARING = 3

# Raise it when the same inputs would give a layer with other content.
LAYOUT = 1
PINS_FILE = "resolved.txt"
# Not declared by torch, but needed by inductor and by most reports.
BASE_PACKAGES = ("numpy", "setuptools", "packaging")

NVIDIA = re.compile(r"nvidia-")
# torch calls into these two even on the CPU.
SMALL_NVIDIA = re.compile(r"nvidia-cuda-(runtime|cupti)")
OTHER_GPU = re.compile(r"(pytorch-)?triton$|cuda-|cmake$|lit$")

# It also byte-compiles what `import torch` needs. Collecting and tearing down take a third of it.
HEALTH_CHECK = """
import gc, os
gc.disable()
import torch
assert torch.ones(2).sum().item() == 2
os._exit(0)
"""


@dataclass(frozen=True)
class BuildRequest:
    """An environment to compose."""

    build: TorchWheels
    python: str
    interpreter: Recipe
    # With triton and all of NVIDIA's libraries.
    full: bool = False
    # Distributions, each with the reporter's version where known.
    packages: Mapping[str, str | None] = field(default_factory=dict)
    report_date: date | None = None
    additions: Additions = field(default_factory=Additions)
    # Otherwise torch's GPU kernels are left out.
    has_gpu: bool = False
    most_gpus: int | None = None
    nvcc: bool = False


def library_folders(layers: Mapping[str, Path]) -> list[tuple[str, Path]]:
    """Lists where the loader must look, as a layer's role and a path within it."""
    if "nvidia" not in layers:
        return [("python", Path("lib")), ("torch", Path(STANDINS))]
    found = sorted(layers["nvidia"].glob(f"{SITE}/**/lib"))
    return [("python", Path("lib")), *(("nvidia", f.relative_to(layers["nvidia"])) for f in found)]


def commit_of(torch_layer: Path) -> str | None:
    text = (torch_layer / SITE / "torch/version.py").read_text()
    found = re.search(r"git_version\b.*?['\"]([0-9a-f]{40})['\"]", text)
    return found[1] if found else None


@dataclass(frozen=True)
class Installer:
    store: Store
    tools: Tools
    progress: Progress
    pypi: str

    @contextmanager
    def compose(self, wanted: BuildRequest) -> Iterator[dict[str, Path]]:
        """Installs the layers and holds them. It yields them by role, in import order."""
        with ExitStack() as held:

            def use(recipe: Recipe, kind: ObstacleKind = "install") -> Path:
                try:
                    return held.enter_context(self.store.use(recipe, self.tools.cancellation))
                except ToolError as error:
                    kind = "install" if isinstance(error, OwnIndexError) else kind
                    raise ObstacleError(kind, f"{recipe.label}: {error}") from error

            python = use(wanted.interpreter)
            torch = use(self.torch_recipe(wanted, python))
            pins = parse_pins((torch / PINS_FILE).read_text())
            layers = {"python": python}
            if wanted.full:
                # Keyed by their pins alone, so that builds with the same pins share them.
                layers["nvidia"] = use(self._pinned("nvidia", NVIDIA, pins, wanted, python))
                layers["triton"] = use(self._pinned("triton", OTHER_GPU, pins, wanted, python))
            # Before CUDA 13, NVIDIA's wheels hold no compiler, and have other names.
            if wanted.nvcc and (runtime := pins.get("nvidia-cuda-runtime")):
                layers["nvcc"] = use(self._nvcc(runtime, wanted, python), "toolchain")
            layers["torch"] = torch
            additions = wanted.additions
            if wanted.packages or additions.dependencies:
                kind: ObstacleKind = "library" if additions.exact else "package"
                layers["extras"] = use(self._extras(wanted, pins, python), kind)
            if source := additions.source:
                recipe = source_recipe(source, layers["extras"], self.tools)
                layers["source"] = use(recipe, "library")
            for model in additions.models:
                recipe = model_recipe(model, self.tools.cancellation, self.progress)
                layers[role_of(model)] = use(recipe)
            if additions.project:
                layers |= additions.project.layers(layers, held)
            yield layers

    def torch_recipe(self, wanted: BuildRequest, python: Path = Path()) -> Recipe:
        def make(resolver: Resolver, layer: Path) -> None:
            if not shutil.which("cc"):
                raise ToolError("no C compiler on the host; install g++")
            # The date sees to this too, but a mirror may have no dates.
            numpy = numpy_for(build.version)
            pins = resolver.resolve([*BASE_PACKAGES, numpy], build.date)
            (layer / PINS_FILE).write_text(format_pins(pins))
            resolver.install(_for_cpu(pins), layer / SITE)
            # Late, since it is slow to import and a warm store needs none of it.
            from torch_repro.builds.slimming import make_standins, trim

            if is_trimmed:
                trim(layer / SITE)
            others = self.store.folders(f"torch-*-py{wanted.python}-*")[-MOST_SHARING:]
            share_files(layer / SITE, [other / SITE for other in others], wanted.python)
            make_standins(layer / SITE, layer / STANDINS, resolver.scratch, self.tools)
            env = host_variables(python, layer, resolver.scratch)
            self.tools.run(resolver.interpreter, "-c", HEALTH_CHECK, env=env)

        build = wanted.build
        label = f"torch-{build.version}-{build.variant}-py{wanted.python}"
        size = GB if build.variant == "cpu" else 2 * GB
        is_trimmed = build.variant != "cpu" and not wanted.has_gpu
        inputs = [build.index, build.date, *["trimmed"] * is_trimmed]
        return self._recipe(label, inputs, make, wanted, python, size)

    def wheels_recipe(self, pins: Pins, wanted: BuildRequest, python: Path) -> Recipe:
        """Packages that every build shares, and whose bytecode is therefore worth making."""

        def make(resolver: Resolver, layer: Path) -> None:
            resolver.install(pins, layer / SITE)
            compile_packages(layer, python, self.tools)

        label = f"{len(pins)}-dependencies-py{wanted.python}"
        return self._recipe(label, [pins], make, wanted, python, GB // 2)

    def _pinned(
        self, label: str, names: re.Pattern[str], pins: Pins, wanted: BuildRequest, python: Path
    ) -> Recipe:
        chosen = {name: version for name, version in pins.items() if names.match(name)}

        def make(resolver: Resolver, layer: Path) -> None:
            resolver.install(chosen, layer / SITE)

        inputs, size = ([chosen], 4 * GB) if names is NVIDIA else ([chosen, wanted.python], GB)
        return self._recipe(label, inputs, make, wanted, python, size if chosen else 0)

    def _nvcc(self, runtime: str, wanted: BuildRequest, python: Path) -> Recipe:
        """Its folder `home` is laid out as a CUDA toolkit is."""

        def make(resolver: Resolver, layer: Path) -> None:
            resolver.install(resolver.pins_for(toolkit), layer / SITE)
            [home] = layer.glob(f"{SITE}/nvidia/cu[0-9]*")
            (layer / "home").symlink_to(home.relative_to(layer))
            (home / "lib/libcudart.so").symlink_to(min(home.glob("lib/libcudart.so.*")).name)
            (home / "lib64").symlink_to("lib")

        toolkit = f"cuda-toolkit[nvcc,nvvm,crt,cccl,cudart]=={runtime.rpartition('.')[0]}.*"
        return self._recipe("nvcc", [toolkit], make, wanted, python, GB // 2)

    def _extras(self, wanted: BuildRequest, pins: Pins, python: Path) -> Recipe:
        build, plan = wanted.build, plan_packages(wanted.packages, wanted.additions, self.tools)
        dates = (build.date, wanted.report_date)
        as_of = max(filter(None, dates)) if plan.has_versions and all(dates) else None
        torchs = _for_cpu(pins)
        movable = {name for name in torchs if name != "torch" and not NVIDIA.match(name)}

        tools_day = day_of_build_tools(wanted.additions.released, build.date, wanted.python)

        def make(resolver: Resolver, layer: Path) -> None:
            # They hold even against torch's own bound, which is only for building extensions.
            tools = resolver.build_tools(tools_day) if tools_day else {}
            added = {
                name: version
                for name, version in (
                    resolve_packages(resolver, torchs, plan, as_of) | tools
                ).items()
                if name not in pins or (name in movable and version != pins[name])
            }
            # No health check here: third-party code runs only inside a sandbox.
            resolver.install(added, layer / SITE)

        named = (
            f"{name}-{version}" if name in plan.exact else name
            for name, version in sorted(wanted.packages.items())
        )
        label = f"{'+'.join(named)[:60] or 'dependencies'}-for-{build.version}"
        inputs = [self.torch_recipe(wanted).name, asdict(plan), as_of, *filter(None, [tools_day])]
        return self._recipe(label, inputs, make, wanted, python, GB // 2)

    def _recipe(
        self,
        label: str,
        inputs: object,
        make: Callable[[Resolver, Path], None],
        wanted: BuildRequest,
        python: Path,
        size: int,
    ) -> Recipe:
        def make_with_uv(layer: Path, scratch: Path) -> None:
            resolver = Resolver(self.tools, wanted.build, self.pypi, python / "bin/python", scratch)
            with self.progress.task(f"downloading and installing {label}"):
                make(resolver, layer)

        return Recipe(label, [LAYOUT, self.pypi, inputs], make_with_uv, size)


def _for_cpu(pins: Pins) -> dict[str, str]:
    return {
        name: version
        for name, version in pins.items()
        if SMALL_NVIDIA.match(name) or not (NVIDIA.match(name) or OTHER_GPU.match(name))
    }
