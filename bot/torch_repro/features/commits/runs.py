"""Runs the chosen script on commits of torch, each laid over the binaries of a build."""

import base64
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from torch_repro.builds.bytecode import PREFIX_VARIABLE, WITHOUT_PREFIX, bytecode_recipe
from torch_repro.builds.git import Change, GitHistory
from torch_repro.builds.installer import BuildRequest
from torch_repro.builds.store import GB, SITE, Recipe
from torch_repro.builds.tools import Tools
from torch_repro.features.commits.searching import Trial
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.runner.environments import environment_of, harness_recipe
from torch_repro.runner.executor import called_standin, prevented_by
from torch_repro.runner.provisioner import Provisioner
from torch_repro.sandbox.backend import HARNESS_PACKAGE, Environment
from torch_repro.sandbox.harness import BUILD_SITE, CALLS, SKIPPED
from torch_repro.sandbox.harness.overlay import SETTINGS
from torch_repro.sandbox.live import LiveSandbox
from torch_repro.util.errors import ObstacleError

MOUNT = "/opt/overlay"
# They hold ten thousand files, and none that a commit replaces.
BUILT_FOLDERS = ("torch/lib", "torch/include", "torch/bin", "torch/share", "torch/test")
# It only compiles. No commit's code runs on the host.
COMPILE = """
import py_compile, sys
for source in sys.stdin.read().splitlines():
    try:
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(source, source + "c", doraise=True, invalidation_mode=mode)
    except py_compile.PyCompileError:
        pass
"""

PACKAGES = ("torch", "functorch", "torchgen")
# Besides Python, Inductor keeps headers and templates that it reads as it runs.
OVERLAID = re.compile(
    r"(?:torch|functorch|torchgen)/(?!(?:csrc|lib|include|bin|share|test|docs|examples)/)"
    r"(?:.*\.py|_inductor/.*\.(?:h|cpp|jinja|j2|ld))"
)
NATIVE = re.compile(
    r"(?:aten|c10|caffe2|cmake|third_party|tools/autograd|(?:func)?torch/csrc|torch/headeronly)/"
    r"(?!(?:.*/)?(?:tests?|benchmarks?)/|.*(?:\.md|_test\.\w+)$).*|torch/\w+\.h"
)

NOTE = re.compile(f"({SKIPPED}|{CALLS})(.*)\n")
# Ten times what a compile of a model notes.
MOST_CALL_BYTES = 5_000_000


def fill_from_build(folder: Path, layers: Mapping[str, Path]) -> None:
    site, built = folder / SITE, layers["torch"] / SITE
    for package in PACKAGES:
        _link_files(built / package, site / package, {built / one for one in BUILT_FOLDERS})
    for name in filter(lambda name: (built / name).exists(), BUILT_FOLDERS):
        (site / name).symlink_to(BUILD_SITE + name)
    start = f"from {HARNESS_PACKAGE} import overlay\n\noverlay.start()\n"
    (site / "sitecustomize.py").write_text(start)
    if "bytecode" in layers:
        prefix = folder / "bytecode/opt"
        for package in PACKAGES:
            compiled = layers["bytecode"] / "opt/torch" / SITE / package
            _link_files(compiled, prefix / "overlay" / SITE / package, set())
        prefix.mkdir(parents=True, exist_ok=True)
        for role in ("python", "torch"):
            (prefix / role).symlink_to(f"/opt/bytecode/opt/{role}")


def with_overlay(environment: Environment, folder: Path) -> Environment:
    variables = dict(environment.variables)
    variables["PYTHONPATH"] = f"{MOUNT}/{SITE}:{variables['PYTHONPATH']}"
    variables[PREFIX_VARIABLE] = f"{MOUNT}/bytecode"
    return replace(environment, mounts={**environment.mounts, MOUNT: folder}, variables=variables)


@dataclass
class Overlay:
    folder: Path
    layers: Mapping[str, Path]
    python: str
    history: GitHistory
    # The commit that the build was made from.
    base: str
    tools: Tools
    # The blob at each path that differs from the build; None for a file that is taken away.
    _shown: dict[str, str | None] = field(default_factory=dict)

    def show(self, commit: str, only: Collection[str], imported: Collection[str]) -> None:
        """Only between attempts. The files in `imported` are byte-compiled, once for each blob."""
        wanted = {
            file.path: file.after
            for file in self.history.differences(self.base, commit, PACKAGES)
            if is_overlaid(file.path) and (not only or file.path in only)
        }
        for path in self._shown.keys() - wanted.keys():
            compiled = self.layers.get("bytecode", self.folder) / "opt/torch" / SITE
            self._place(path, self.layers["torch"] / SITE / path, compiled / self._compiled(path))
        new = {path: blob for path, blob in wanted.items() if self._shown.get(path, "") != blob}
        self._keep({blob for blob in new.values() if blob})
        self._compile({blob for path, blob in new.items() if blob and path in imported})
        for path, blob in new.items():
            self._place(path, self._blobs / f"{blob}.py", self._blobs / f"{blob}.pyc")
        self._shown = wanted

    @property
    def _blobs(self) -> Path:
        return self.folder / "blobs"

    def _compiled(self, path: str) -> str:
        return f"{path.removesuffix('.py')}.cpython-{self.python.replace('.', '')}.pyc"

    def _keep(self, blobs: Collection[str]) -> None:
        self._blobs.mkdir(exist_ok=True)
        lacking = [blob for blob in blobs if not (self._blobs / f"{blob}.py").exists()]
        for blob, content in self.history.blobs(lacking).items():
            (self._blobs / f"{blob}.py").write_bytes(content)

    def _compile(self, blobs: Collection[str]) -> None:
        lacking = [blob for blob in blobs if not (self._blobs / f"{blob}.pyc").exists()]
        if lacking:
            python = self.layers["python"]
            self.tools.run(
                python / "bin/python", "-I", "-S", "-B", "-c", COMPILE,
                stdin="\n".join(str(self._blobs / f"{blob}.py") for blob in lacking),
                env={"LD_LIBRARY_PATH": str(python / "lib")},
            )  # fmt: skip

    def _place(self, path: str, source: Path, compiled: Path) -> None:
        """Never by writing to a file, which may be the build's own under another name."""
        bytecode = self.folder / "bytecode/opt/overlay" / SITE / self._compiled(path)
        for given, target in ((source, self.folder / SITE / path), (compiled, bytecode)):
            target.unlink(missing_ok=True)
            if given.exists():
                for parent in reversed([one for one in target.parents if not one.exists()]):
                    parent.mkdir()
                    parent.chmod(0o755)
                # The sandbox's user must be able to read it, whatever the umask.
                if given.parent == self._blobs:
                    given.chmod(0o644)
                os.link(given, target)
            else:
                # An empty folder would import as a package, in place of a module of its name.
                with suppress(OSError):
                    os.removedirs(target.parent)


def _link_files(source: Path, target: Path, left_out: Collection[Path]) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name == "__pycache__" or Path(folder, name) in left_out]

    if source.is_dir():
        shutil.copytree(source, target, ignore=ignored, copy_function=os.link)


def is_overlaid(path: str) -> bool:
    return bool(OVERLAID.fullmatch(path)) and ".." not in path.split("/")


def overlaid_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(is_overlaid, change.paths))


def native_paths(change: Change) -> tuple[str, ...]:
    return tuple(filter(NATIVE.fullmatch, change.paths))


@dataclass
class CommitRuns:
    """Keeps one sandbox open for each build. No attempt in it imports torch for another."""

    provisioner: Provisioner
    history: GitHistory
    # By version: what to install, and the commit that it was made from.
    requests: dict[str, BuildRequest]
    bases: Mapping[str, str]
    # False where the failure is one of importing, which leniency would hide.
    lenient: bool = True
    # The functions that ran, by the path of each imported file.
    calls: dict[str, set[str]] = field(default_factory=dict)
    # What a lenient import left out or replaced, as a path and a remark.
    skipped: dict[Trial, set[tuple[str, str]]] = field(default_factory=dict)
    _open: dict[str, tuple[ExitStack, LiveSandbox, Overlay]] = field(default_factory=dict)

    def close(self) -> None:
        for build in list(self._open):
            self._open.pop(build)[0].close()

    def attempt(self, trial: Trial, spec: Spec, noting_after: tuple[str, ...] = ()) -> Attempt:
        """With `noting_after`, those modules are imported and all later calls are noted."""
        request = self.requests[trial.build]
        settings = {"lenient": self.lenient and not trial.only, "calls": noting_after}
        try:
            sandbox, overlay = self._sandbox(trial.build)
            overlay.show(trial.commit, trial.only, self.calls)
            env = {**spec.env, SETTINGS: json.dumps(settings)}
            seen = sandbox.run(spec.but(env=env))
        except ObstacleError as error:
            self.close()
            return prevented_by(error, request.python)
        if called_standin(seen) and not request.full:
            self.close()
            self.requests[trial.build] = replace(request, full=True)
            return self.attempt(trial, spec, noting_after)
        if seen.limit and spec.fork_with:
            # Some scripts hang only because they were forked.
            return self.attempt(trial, spec.but(fork_with=()), noting_after)
        for kind, text in NOTE.findall(seen.stderr):
            if kind == SKIPPED:
                self.skipped.setdefault(trial, set()).add(text.partition(" ")[::2])
            elif noting_after:
                for path, names in _unpacked(text).items():
                    self.calls.setdefault(path, set()).update(names)
        seen = seen.but(stderr=NOTE.sub("", seen.stderr))
        return Attempt(python=request.python, observation=seen)

    def _sandbox(self, build: str) -> tuple[LiveSandbox, Overlay]:
        if build not in self._open:
            with ExitStack() as held:
                sandbox, overlay = self._start(build, held)
                self._open[build] = held.pop_all(), sandbox, overlay
        return self._open[build][1:]

    def _start(self, build: str, held: ExitStack) -> tuple[LiveSandbox, Overlay]:
        provisioner, request = self.provisioner, self.requests[build]
        store, installer = provisioner.store, provisioner.installer
        layers = held.enter_context(installer.compose(request))
        layers["harness"] = held.enter_context(store.use(harness_recipe()))
        if request.python != WITHOUT_PREFIX:
            compiled = bytecode_recipe(installer, installer.torch_recipe(request).label, layers)
            with suppress(ObstacleError):
                layers["bytecode"] = held.enter_context(store.use(compiled))
        # A layer of this search alone, so the store clears it away even after a crash.
        recipe = Recipe(
            f"commits-over-{build}",
            uuid.uuid4().hex,
            lambda folder, _scratch: fill_from_build(folder, layers),
            GB // 5,
        )
        held.callback(store.remove, recipe.name)
        folder = held.enter_context(store.use(recipe))
        gpus = tuple(gpu.uuid for gpu in provisioner.gpus)
        environment = environment_of(layers, provisioner.cuda_line(request), gpus)
        sandbox = held.enter_context(provisioner.start(with_overlay(environment, folder)))
        base = self.bases[build]
        return sandbox, Overlay(folder, layers, request.python, self.history, base, installer.tools)


def _unpacked(text: str) -> dict[str, list[str]]:
    """The script could have written anything here. It can mislead the odds, and no proof."""
    try:
        unpacked = zlib.decompressobj().decompress(base64.b64decode(text), MOST_CALL_BYTES)
        return TypeAdapter(dict[str, list[str]]).validate_json(unpacked)
    except (ValueError, zlib.error):
        return {}
