"""Chooses a project's Python and dependencies once, and gives them to every build."""

import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from torch_repro.builds.installer import PINS_FILE, BuildRequest
from torch_repro.builds.listing import python_preference, usable_pythons
from torch_repro.builds.resolving import TORCH_FAMILY, Resolver, parse_pins
from torch_repro.builds.store import Recipe
from torch_repro.builds.tools import ToolError
from torch_repro.features.projects import requirements
from torch_repro.features.projects.checkout import ARCHIVE, Checkout
from torch_repro.features.projects.pinned import Pinned
from torch_repro.features.projects.requirements import Built, Requirements
from torch_repro.model.attempt import Spec
from torch_repro.model.axis import numpy_for
from torch_repro.model.library import TIED_TO_TORCH, Additions, Project
from torch_repro.runner.environments import environment_of, harness_recipe
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.sandbox.backend import HARNESS_PACKAGE
from torch_repro.util.errors import BadInputError, ObstacleError
from torch_repro.util.text import printable, without_credentials
from torch_repro.util.values import digest

ABOUT, LOG = "about.json", "build.log"
BUILD_SECONDS = 3600
# They serve torch's compiler, and each build comes with its own.
TORCHS_OWN = ("sympy", "mpmath", "networkx")
# Build tools take the version from git, whose folder stays on the host.
VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS",
)  # fmt: skip


@dataclass(frozen=True)
class PreparedProject:
    """With a build of torch, or with a whole environment."""

    name: str
    torch: str
    python: str
    project: Project
    # Those of torchvision and torchaudio that it needs. They follow the build.
    packages: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def needs(self) -> Needs:
        additions = Additions(dependencies=self.project.shared, project=self.project)
        packages = dict.fromkeys((*self.packages, *self.project.packages))
        return Needs(False, packages, self.python, True, additions=additions)


def prepare(
    checkout: Checkout,
    provisioner: Provisioner,
    pinned: Pinned,
    named: Sequence[str],
    *,
    has_tests: bool,
) -> PreparedProject:
    """Raises `ObstacleError`."""
    build = provisioner.wanted(pinned.torch, Needs(python=pinned.python, python_is_fixed=True))
    with provisioner.composed(build) as layers:
        preparer = _Preparer(checkout, provisioner, provisioner.served(build), layers)
        return preparer.run(pinned, named, has_tests=has_tests)


def common_python(checkout: Checkout, provisioner: Provisioner, ends: Sequence[str]) -> str:
    allowed, settings = SpecifierSet(), requirements.settings_of(checkout.text("pyproject.toml"))
    with suppress(InvalidSpecifier):
        allowed = SpecifierSet(settings.get("project", {}).get("requires-python", ""))
    usable = [usable_pythons(provisioner.builds[one], compiles=True) for one in ends]
    for python in python_preference(provisioner.builds.values(), None):
        if all(python in one for one in usable) and allowed.contains(f"{python}.99"):
            with suppress(ObstacleError):
                return provisioner.wanted(
                    ends[0], Needs(python=python, python_is_fixed=True)
                ).python
    raise BadInputError(
        f"no Python here fits the project and both torch {ends[0]} and {ends[1]}",
        "Name one with --python, or choose builds that lie closer together.",
    )


@dataclass
class _Preparer:
    checkout: Checkout
    provisioner: Provisioner
    good: BuildRequest
    layers: Mapping[str, Path]

    def run(self, pinned: Pinned, named: Sequence[str], *, has_tests: bool) -> PreparedProject:
        checkout, notes, python = self.checkout, list[str](), self.good.python
        settings = requirements.settings_of(checkout.text("pyproject.toml"))
        building = requirements.for_building(settings, python)
        built, tools = self._build_on_good(building)
        if built.needs:
            building.add(built.needs, built)
            built, tools = self._build_on_good(building)
        if failure := built.failure or (built.needs and f"it lacks {built.needs[0]}"):
            notes.append(f"The project does not build, so it ran from its folder: {failure}")
        built = built if built.name else requirements.as_declared(settings)
        is_whole = pinned.lines is not None
        wanted = requirements.for_running(
            settings, built, checkout.files, checkout.text, python, named, has_tests=has_tests
        )
        if is_whole:
            # It stands as it is, and gets only what the user has added.
            more = [*wanted.wanted * bool(named), *["pytest"] * has_tests]
            wanted = Requirements(python)
            wanted.add([*(pinned.lines or ()), *more], built)
        with self.provisioner.progress.task("choosing the versions of its dependencies"):
            pins, left_out = self._resolve(wanted.others(built))
        if lacking := [one for one in (*wanted.refused, *left_out) if one != built.name]:
            source = f" from {pinned.name}" * is_whole
            listing = without_credentials(", ".join(lacking))
            notes.append(f"Not installed{source}, as no wheel fits: {listing}.")
        pins.pop(canonicalize_name(built.name), None)
        packages = tuple(one for one in TIED_TO_TORCH if one in pins)
        held = _without_torch(pins)
        # Those of an environment are installed with the build, so that each can be changed.
        movable = held.keys() if is_whole else held.keys() & self._torchs.keys() - {*TORCHS_OWN}
        shared = tuple((name, held[name]) for name in sorted(movable))
        own = self._wheels(
            {name: held[name] for name in held.keys() - self._torchs.keys() - movable}
        )

        def layers(build: Mapping[str, Path], stack: ExitStack) -> dict[str, Path]:
            recipe = self._built(tools, build if built.is_compiled else self.layers)
            found = {"dependencies": self._use(own, stack), "project": self._use(recipe, stack)}
            return found | {f"data/{at}": path for at, path in enumerate(checkout.data.values())}

        listed = (*sorted(movable - self._torchs.keys()),)
        project = Project(digest([checkout.files, pins, tools.name]), shared, layers, listed)
        name = built.name or checkout.folder.name
        return PreparedProject(name, pinned.torch, python, project, packages, tuple(notes))

    @cached_property
    def _torchs(self) -> dict[str, str]:
        return parse_pins((self.layers["torch"] / PINS_FILE).read_text())

    def _resolve(self, wanted: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """As of the project's last commit. Also gives those that cannot be had."""
        installer, build = self.provisioner.installer, self.good.build
        days = (self.checkout.last_commit, build.date)
        day = max(filter(None, days)) if all(days) else None
        bounds = requirements.bounds_of_its_day(self.checkout.last_commit, self._torchs)
        with tempfile.TemporaryDirectory() as scratch:
            python = self.layers["python"] / "bin/python"
            resolver = Resolver(
                installer.tools, build, installer.pypi, python, Path(scratch), self._torchs
            )

            def resolved(lines: Sequence[str]) -> dict[str, str] | None:
                # Uncommitted changes may ask for something newer.
                for as_of in dict.fromkeys((day, None)):
                    with suppress(ToolError):
                        return resolver.resolve([numpy_for(build.version), *bounds, *lines], as_of)
                return None

            if pins := resolved(wanted):
                return pins, []
            kept: list[str] = []
            for line in wanted:
                if more := resolved([*kept, line]):
                    pins, kept = more, [*kept, line]
        if pins is None:
            raise ObstacleError("install", f"no index serves {', '.join(wanted)}")
        return pins, [one for one in wanted if one not in kept]

    def _build_on_good(self, building: Requirements) -> tuple[Built, Recipe]:
        pins = _without_torch(self._resolve(building.others(Built()))[0])
        tools = self._wheels(dict(pins.items() - self._torchs.items()))
        with ExitStack() as stack:
            about = self._use(self._built(tools, self.layers), stack) / ABOUT
            built = Built.model_validate_json(about.read_bytes())
        if built.failure or built.is_compiled:
            self.provisioner.progress.say(f"the log of the project's build: {about.with_name(LOG)}")
        return built, tools

    def _wheels(self, pins: dict[str, str]) -> Recipe:
        return self.provisioner.installer.wheels_recipe(pins, self.good, self.layers["python"])

    def _use(self, recipe: Recipe, stack: ExitStack) -> Path:
        provisioner = self.provisioner
        try:
            return stack.enter_context(provisioner.store.use(recipe, provisioner.cancellation))
        except ToolError as error:
            raise ObstacleError("package", f"{recipe.label}: {error}") from error

    def _built(self, tools: Recipe, build: Mapping[str, Path]) -> Recipe:
        """The archive that comes out of the sandbox is unpacked only in another."""
        provisioner, source = self.provisioner, self.checkout.recipe
        env = dict.fromkeys(VERSION_VARIABLES, self.checkout.version or "0.0.0")
        env |= {"MUST_BUILD": "1"} if build["torch"] != self.layers["torch"] else {}
        spec = Spec(script=f"from {HARNESS_PACKAGE} import project\nproject.build()", env=env)
        line = provisioner.cuda_line(self.good)

        def make(layer: Path, scratch: Path) -> None:
            patient = replace(provisioner, limits=provisioner.limits.but(seconds=BUILD_SECONDS))
            with ExitStack() as stack, (scratch / "stream").open("w+b") as stream:
                own = {"dependencies": tools, "project": source, "harness": harness_recipe()}
                layers = {role: one for role, one in build.items() if role != "extras"}
                layers |= {role: self._use(recipe, stack) for role, recipe in own.items()}
                with (
                    provisioner.progress.task("building the project"),
                    patient.start(environment_of(layers, line)) as sandbox,
                ):
                    seen = sandbox.stream(spec, stream.write)
                stream.seek(0)
                if not (seen.ran_through and _is_valid(about := stream.readline(2**20))):
                    why = f"the {seen.limit} limit" if seen.limit else seen.stderr[-300:].strip()
                    raise ObstacleError("package", f"the project's build was cut short: {why}")
                (layer / ABOUT).write_bytes(about)
                (layer / LOG).write_text(printable(Built.model_validate_json(about).log))
                with (layer / ARCHIVE).open("wb") as archive:
                    shutil.copyfileobj(stream, archive)

        inputs = [source.name, tools.name, build["torch"].name, env, harness_recipe().name]
        return Recipe("built-project", [*inputs, provisioner.sandbox_identity(line)], make)


def _is_valid(about: bytes) -> bool:
    with suppress(ValueError):
        return bool(Built.model_validate_json(about))
    return False


def _without_torch(pins: Mapping[str, str]) -> dict[str, str]:
    return {
        name: version
        for name, version in pins.items()
        if not (name in TORCH_FAMILY or re.match("nvidia-|cuda-", name))
    }
