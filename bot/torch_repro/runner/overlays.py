"""A folder of other Python files, which takes the place of an installed package in the sandbox.

It starts as hard links to the package's own files. None is ever written to, so the store stays
as it is.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from torch_repro.builds.store import GB, SITE, Recipe, Store
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.runner.environments import IMPORTED
from torch_repro.sandbox.backend import HARNESS_PACKAGE, Environment

MOUNT = "/opt/overlay"
TORCH_PACKAGES = ("torch", "functorch", "torchgen")
# They hold ten thousand files, and none that can change without a build.
BUILT_FOLDERS = ("torch/lib", "torch/include", "torch/bin", "torch/share", "torch/test")
# Besides Python, Inductor keeps headers and templates that it reads as it runs.
OVERLAID = re.compile(
    r"(?:torch|functorch|torchgen)/(?!(?:csrc|lib|include|bin|share|test|docs|examples)/)"
    r"(?:.*\.py|_inductor/.*\.(?:h|cpp|jinja|j2|ld))"
)
NATIVE = re.compile(
    r"(?:aten|c10|caffe2|cmake|third_party|tools/autograd|(?:func)?torch/csrc|torch/headeronly)/"
    r"(?!(?:.*/)?(?:tests?|benchmarks?)/|.*(?:\.md|_test\.\w+)$).*|torch/\w+\.h"
)
# It only compiles. None of the files' code runs on the host.
COMPILE = """
import py_compile, sys
for source in sys.stdin.read().splitlines():
    try:
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(source, source + "c", doraise=True, invalidation_mode=mode)
    except py_compile.PyCompileError:
        pass
"""

# By its path in site-packages, the content of each file that differs. None takes a file away.
Files = Mapping[str, bytes | None]


def is_overlaid(path: str) -> bool:
    return bool(OVERLAID.fullmatch(path)) and ".." not in path.split("/")


def installed_file(layers: Mapping[str, Path], path: str) -> Path:
    """Where it would be, in the layer from which its package is imported."""
    return layers[_role_of(layers, path.partition("/")[0])] / SITE / path


def read_installed(layers: Mapping[str, Path], path: str) -> bytes | None:
    file = installed_file(layers, path)
    return file.read_bytes() if file.is_file() else None


def _role_of(layers: Mapping[str, Path], package: str) -> str:
    roles = (role for role in IMPORTED if role in layers)
    return next((role for role in roles if (layers[role] / SITE / package).exists()), "torch")


@contextmanager
def open_overlay(
    store: Store, tools: Tools, layers: Mapping[str, Path], packages: Collection[str]
) -> Iterator["Overlay"]:
    """It is a layer while it lasts, so the store clears it away even after a crash."""
    recipe = Recipe(
        "overlay", uuid.uuid4().hex, lambda folder, _: _fill(folder, layers, packages), GB // 5
    )
    with ExitStack() as held:
        held.callback(store.remove, recipe.name)
        yield Overlay(held.enter_context(store.use(recipe)), layers, tools)


def _fill(folder: Path, layers: Mapping[str, Path], packages: Collection[str]) -> None:
    site = folder / SITE
    site.mkdir()
    for package in packages:
        source, role = installed_file(layers, package), _role_of(layers, package)
        built = [
            name
            for name in BUILT_FOLDERS
            if name.startswith(f"{package}/") and installed_file(layers, name).exists()
        ]
        _link(source, site / package, {installed_file(layers, name) for name in built})
        for name in built:
            (site / name).symlink_to(f"/opt/{role}/{SITE}/{name}")
    (site / "sitecustomize.py").write_text(
        f"from {HARNESS_PACKAGE} import overlay\n\noverlay.start_site()\n"
    )


def _link(source: Path, target: Path, left_out: Collection[Path] = ()) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in left_out]

    if source.is_dir():
        shutil.copytree(source, target, symlinks=True, ignore=ignored, copy_function=os.link)
    elif source.exists():
        os.link(source, target)


@dataclass
class Overlay:
    folder: Path
    layers: Mapping[str, Path]
    tools: Tools
    # The hash of each file that differs from the installed one.
    _shown: dict[str, str | None] = field(default_factory=dict)

    def over(self, environment: Environment) -> Environment:
        variables = dict(environment.variables)
        variables["PYTHONPATH"] = f"{MOUNT}/{SITE}:{variables['PYTHONPATH']}"
        return replace(
            environment, mounts={**environment.mounts, MOUNT: self.folder}, variables=variables
        )

    def show(self, files: Files, compiled: Collection[str] = ()) -> None:
        """Only between attempts. The paths in `compiled` get bytecode, once for each content."""
        wanted = {path: None if text is None else self._keep(text) for path, text in files.items()}
        for path in self._shown.keys() - wanted.keys():
            own = installed_file(self.layers, path)
            self._place(path, own, self._bytecode(own))
        new = {path: name for path, name in wanted.items() if self._shown.get(path, "") != name}
        self._compile({name for path, name in new.items() if name and path in compiled})
        # Those that go come first, since a module may become a package.
        for path, name in sorted(new.items(), key=lambda pair: bool(pair[1])):
            self._place(path, self._kept / f"{name}.py", self._kept / f"{name}.pyc")
        self._shown = wanted

    @property
    def _kept(self) -> Path:
        return self.folder / "contents"

    def _keep(self, text: bytes) -> str:
        name = hashlib.sha256(text).hexdigest()
        if not (path := self._kept / f"{name}.py").exists():
            self._kept.mkdir(exist_ok=True)
            path.write_bytes(text)
        return name

    def _compile(self, names: Collection[str]) -> None:
        if lacking := [name for name in names if not (self._kept / f"{name}.pyc").exists()]:
            python = self.layers["python"]
            self.tools.run(
                python / "bin/python", "-I", "-S", "-B", "-c", COMPILE,
                stdin="\n".join(str(self._kept / f"{name}.py") for name in lacking),
                env={"LD_LIBRARY_PATH": str(python / "lib")},
            )  # fmt: skip

    def _bytecode(self, source: Path) -> Path:
        version = next(self.layers["python"].glob("lib*/python3.*")).name.removeprefix("python")
        name = f"{source.name.removesuffix('.py')}.cpython-{version.replace('.', '')}.pyc"
        return source.parent / "__pycache__" / name

    def _place(self, path: str, source: Path, compiled: Path) -> None:
        place = self.folder / SITE / path
        for given, target in ((compiled, self._bytecode(place)), (source, place)):
            if not target.parent.resolve().is_relative_to(self.folder.resolve()):
                raise ToolError(f"{path} lies behind a symbolic link")
            target.unlink(missing_ok=True)
            if given.exists():
                for parent in reversed([one for one in target.parents if not one.exists()]):
                    parent.mkdir()
                    parent.chmod(0o755)
                # The sandbox's user must be able to read it, whatever the umask.
                if given.parent == self._kept:
                    given.chmod(0o644)
                os.link(given, target)
            else:
                # An empty folder would import as a package, in place of a module of its name.
                with suppress(OSError):
                    os.removedirs(target.parent)
