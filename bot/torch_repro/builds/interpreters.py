"""Finds or downloads a Python, and copies it with the libraries that it links into a layer."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from torch_repro.builds.store import Recipe, Store
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.util.errors import ObstacleError
from torch_repro.util.host import mirror_only
from torch_repro.util.progress import Progress

DESCRIBE = """
import json, os, sys, sysconfig
print(json.dumps(dict(
    sysconfig.get_paths(), executable=os.path.realpath(sys.executable), version=sys.version,
    minor="%d.%d" % sys.version_info[:2], multiarch=sysconfig.get_config_var("MULTIARCH") or "",
    extensions=next(path for path in sys.path if path.endswith("lib-dynload")))))
"""
# Whatever the user installed there is a host file, and stays out of the sandbox.
LEFT_OUT = shutil.ignore_patterns(
    "site-packages", "dist-packages", "sitecustomize.*", "test", "idlelib", "*.a", "*.opt-?.pyc"
)
# torch needs ctypes. Another prefix means that the copy leans on files that no sandbox has.
START_CHECK = """
import ctypes, os, sys
assert os.path.samefile(sys.prefix, sys.argv[1]), "it looks for its library in " + sys.prefix
"""
# Offline, finding that out must cost seconds.
SHORT_TIMEOUTS = {"UV_HTTP_RETRIES": "1", "UV_HTTP_CONNECT_TIMEOUT": "4"}

# These belong to the sandbox's own C library and compiler.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s)\.so|ld(-|64)")


class Interpreters:
    def __init__(
        self,
        store: Store,
        tools: Tools,
        progress: Progress,
        folders: Sequence[Path] = (),
        untrusted: Sequence[Path] = (),
    ) -> None:
        """No interpreter in an `untrusted` folder is started, even if that is on the PATH."""
        self._store, self._tools, self._progress = store, tools, progress
        self._folders, self._untrusted = folders, untrusted
        self._downloads: dict[str, Recipe | None] = {}
        self._copies: dict[str, list[Recipe]] = {}
        self._lock = threading.Lock()

    def recipe(self, python: str, fits: Callable[[Recipe], bool] = lambda _: True) -> Recipe | None:
        """uv's builds come first: unlike the host's, they run on any base image's C library.

        Of the host's, the first that `fits` is taken.
        """
        with self._lock:
            if python not in self._downloads:
                self._downloads[python] = self._download_recipe(python)
            return self._downloads[python] or next(filter(fits, self._installed(python)), None)

    def installed(self, python: str) -> Recipe | None:
        return next(iter(self._installed(python)), None)

    def can_download(self, python: str) -> bool:
        return not mirror_only() and any(
            one["url"] and one["version"].startswith(f"{python}.") for one in self._known_to_uv
        )

    def _installed(self, python: str) -> list[Recipe]:
        if python not in self._copies:
            managed = [Path(one["path"]).parents[1] for one in self._known_to_uv if one["path"]]
            described = (
                self._describe(folder / f"python{python}")
                for folder in _bin_folders(self._folders, managed)
                if os.path.exists(folder / f"python{python}")
                if not any(folder.is_relative_to(one) for one in self._untrusted)
            )
            found = [paths for paths in described if paths and paths["minor"] == python]
            # Inductor compiles against Python.h.
            found.sort(key=lambda paths: not Path(paths["include"], "Python.h").exists())
            self._copies[python] = list(map(self._copy_recipe, found))
        return self._copies[python]

    @cached_property
    def _known_to_uv(self) -> list[Any]:
        """Lists the ordinary CPythons that uv has installed for this user, or can download."""
        flags = ["--only-installed", "--offline"] if mirror_only() else []
        listing = ("python", "list", "--managed-python", "--output-format=json", *flags)
        settings = _short_timeouts()
        if os.environ.get("UV_PYTHON_DOWNLOADS") == "manual":
            # That allows `uv python install`, but hides the downloads from the list.
            settings["UV_PYTHON_DOWNLOADS"] = "automatic"
        try:
            with tempfile.TemporaryDirectory() as scratch:
                # With a PATH, uv would start every interpreter on it, and that can take seconds.
                text = self._tools.uv(*listing, scratch=Path(scratch), PATH="", **settings)
        except ToolError as error:
            self._progress.say(f"uv cannot list its Pythons: {error}")
            return []
        kind = ("cpython", "default")
        return [one for one in json.loads(text) if (one["implementation"], one["variant"]) == kind]

    def _copy_recipe(self, paths: dict[str, str]) -> Recipe:
        inputs = [paths["version"], paths["executable"], Path(paths["include"]).exists()]
        return Recipe(f"python-{paths['minor']}", inputs, lambda layer, _: self._copy(paths, layer))

    def _download_recipe(self, python: str) -> Recipe | None:
        def make(layer: Path, scratch: Path) -> None:
            arguments = (python, "--no-bin", f"--install-dir={scratch / 'pythons'}")
            with self._progress.task(f"downloading Python {python}"):
                self._tools.uv(
                    "python", "install", *arguments, scratch=scratch, **_short_timeouts()
                )
            described = map(self._describe, scratch.glob(f"pythons/*/bin/python{python}"))
            if not (paths := next(described, None)):
                raise ToolError("the downloaded interpreter does not start")
            self._copy(paths, layer)

        recipe = Recipe(f"python-{python}", "downloaded and started", make)
        if self._store.has(recipe) or self.can_download(python):
            try:
                with self._store.use(recipe, self._tools.cancellation):
                    return recipe
            except (ToolError, ObstacleError) as error:
                self._progress.say(f"cannot download Python {python}: {error}")
        return None

    def _describe(self, executable: Path) -> Any:
        try:
            return json.loads(self._tools.run(executable, "-I", "-S", "-c", DESCRIBE))
        except (OSError, ToolError):
            return None

    def _copy(self, paths: dict[str, str], layer: Path) -> None:
        copy_interpreter(paths, layer)
        try:
            env = {"LD_LIBRARY_PATH": str(layer / "lib")}
            self._tools.run(layer / "bin/python", "-I", "-c", START_CHECK, layer, env=env)
        except ToolError as error:
            cause = f"the copy of Python {paths['minor']} does not start: {error}"
            raise ObstacleError("python", cause) from error


def copy_interpreter(paths: Mapping[str, str], layer: Path) -> None:
    """Copies a Python without running it. `paths` has the keys that `DESCRIBE` gives."""
    name, prefix = Path(paths["stdlib"]).name, Path(paths["stdlib"]).parents[1].resolve()

    def ignored(folder: str, names: list[str]) -> set[str]:
        # A link may lead to any file of the host.
        links = (one for one in names if os.path.islink(f"{folder}/{one}"))
        outside = {one for one in links if not Path(folder, one).resolve().is_relative_to(prefix)}
        return LEFT_OUT(folder, names) | outside

    copy = partial(
        shutil.copytree, ignore=ignored, ignore_dangling_symlinks=True, dirs_exist_ok=True
    )
    stdlib = layer / Path(paths["stdlib"]).parent.name / name
    copy(paths["stdlib"], stdlib)
    copy(paths["extensions"], stdlib / "lib-dynload")
    for folder in ("bin", "lib"):
        (layer / folder).mkdir(exist_ok=True)
    shutil.copy(paths["executable"], layer / "bin/python")
    (layer / "bin/python3").symlink_to("python")
    include = Path(paths["include"])
    # Debian keeps the real pyconfig.h in a folder for the architecture.
    for headers in (include, include.parent / paths["multiarch"] / include.name):
        if (headers / "Python.h").is_file() or (headers / "pyconfig.h").is_file():
            copy(headers, layer / "include" / include.name)
    binaries = [Path(paths["executable"]), *Path(paths["extensions"]).glob("*.so")]
    for library in linked_libraries(binaries):
        if not SYSTEM_LIBRARY.match(library.name):
            shutil.copyfile(library, layer / "lib" / library.name)


def _short_timeouts() -> dict[str, str]:
    return {name: os.environ.get(name, value) for name, value in SHORT_TIMEOUTS.items()}


def _bin_folders(configured: Sequence[Path], managed: Sequence[Path]) -> Iterator[Path]:
    home = Path.home()
    pyenv = Path(os.environ.get("PYENV_ROOT", home / ".pyenv"))
    conda_list = home / ".conda/environments.txt"
    prefixes = [
        *configured,
        *sorted(pyenv.glob("versions/*"), reverse=True),
        *managed,
        *map(Path, conda_list.read_text().splitlines() if conda_list.exists() else ()),
        Path(sys.base_prefix),
    ]
    folders = [*(prefix / "bin" for prefix in prefixes), *map(Path, os.get_exec_path())]
    # pyenv's shims are slow, and lead to the versions that are listed already.
    yield from dict.fromkeys(folder.resolve() for folder in folders if folder.name != "shims")


class _Binary(NamedTuple):
    machine: tuple[str, int]
    needed: list[str]
    folders: list[str]


def is_binary(path: Path) -> bool:
    return _read_binary(path) is not None


def linked_libraries(binaries: Iterable[Path]) -> list[Path]:
    """Finds the linked libraries at any depth, by their linked names. It skips missing ones."""
    found: dict[str, Path] = {}
    own = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    todo: list[tuple[Path, list[str]]] = [(path, []) for path in binaries]
    for path, inherited in todo:
        if (binary := _read_binary(path)) is None:
            continue
        folders = [*binary.folders, *inherited]
        for name in (name for name in binary.needed if name not in found):
            places = [
                *(Path(one, name) for one in (*folders, *own) if one),
                *_system_libraries().get(name, ()),
            ]
            places += [Path(name)] * os.path.isabs(name)
            # Only a library is ever taken, whatever file a binary names.
            fitting = (
                one for one in places if (read := _read_binary(one)) and read[0] == binary.machine
            )
            if library := next(fitting, None):
                found[name] = library.parent.resolve() / library.name
                todo.append((library, folders))
    return sorted(set(found.values()))


def _read_binary(path: Path) -> _Binary | None:
    # Late, since a warm store needs none of this.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with suppress(OSError, ValueError, ELFError):
        if path.is_file():
            with path.open("rb") as file:
                elf, needed, folders = ELFFile(file), list[str](), list[str]()
                for segment in elf.iter_segments("PT_DYNAMIC"):
                    for tag in segment.iter_tags():  # type: ignore[attr-defined]
                        needed += [tag.needed] if hasattr(tag, "needed") else []
                        folders += getattr(tag, "runpath", getattr(tag, "rpath", "")).split(":")
            origin = str(path.resolve().parent)
            needed, folders = (
                [one.replace("${ORIGIN}", origin).replace("$ORIGIN", origin) for one in some if one]
                for some in (needed, folders)
            )
            return _Binary((elf["e_machine"], elf.elfclass), needed, folders)
    return None


@cache
def _system_libraries() -> dict[str, list[Path]]:
    """Lists the libraries that the host's loader finds without being told where."""
    command = "PATH=/sbin:/usr/sbin:$PATH ldconfig -p"
    listing = subprocess.run(command, shell=True, capture_output=True, errors="replace").stdout
    known: dict[str, list[Path]] = {}
    for name, path in re.findall(r"^\s+(\S+) .*=> (/.*)", listing, re.MULTILINE):
        known.setdefault(name, []).append(Path(path))
    return known
