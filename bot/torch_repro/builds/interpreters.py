"""Finds or downloads a Python, and copies it into a layer that runs in any sandbox."""

import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from torch_repro.builds.store import Recipe, Store
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.errors import ObstacleError
from torch_repro.network import mirror_only
from torch_repro.progress import Progress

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
# These belong to the sandbox's own C library and compiler.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|util|pthread|resolv|stdc\+\+|gcc_s)\.so")
LINKED_LIBRARY = re.compile(r"^\s*(\S+) => (/.*) \(0x", re.MULTILINE)
# Offline, finding that out must cost seconds.
NO_RETRIES = {"UV_HTTP_RETRIES": "0", "UV_HTTP_CONNECT_TIMEOUT": "4"}


class Interpreters:
    def __init__(
        self, store: Store, tools: Tools, progress: Progress, folders: Sequence[Path] = ()
    ) -> None:
        self._store, self._tools, self._progress = store, tools, progress
        self._folders = folders
        self._may_download = not mirror_only()
        self._found: dict[str, Recipe | None] = {}
        self._lock = threading.Lock()

    def recipe(self, python: str) -> Recipe | None:
        """uv's builds come first: unlike the host's, they run on any base image's C library."""
        with self._lock:
            if python not in self._found:
                self._found[python] = self._downloaded(python) or self.installed(python)
            return self._found[python]

    def installed(self, python: str) -> Recipe | None:
        found = [
            paths
            for folder in _bin_folders(self._folders)
            if (paths := self._describe(folder / f"python{python}")) and paths["minor"] == python
        ]
        if not found:
            return None
        # Inductor compiles against Python.h.
        return self._copying(max(found, key=lambda one: Path(one["include"], "Python.h").exists()))

    def copy_of(self, executable: Path) -> Recipe:
        if not (paths := self._describe(executable)):
            raise ObstacleError("python", "the environment's interpreter does not start")
        return self._copying(paths)

    def _copying(self, paths: dict[str, str]) -> Recipe:
        inputs = [paths["version"], paths["executable"], Path(paths["include"]).exists()]
        return Recipe(f"python-{paths['minor']}", inputs, lambda layer, _: self._copy(paths, layer))

    def _downloaded(self, python: str) -> Recipe | None:
        def make(layer: Path, scratch: Path) -> None:
            arguments = (python, "--no-bin", f"--install-dir={scratch / 'pythons'}")
            with self._progress.task(f"downloading Python {python}"):
                self._tools.uv("python", "install", *arguments, scratch=scratch, **NO_RETRIES)
            self._copy(self._describe(next(scratch.glob(f"pythons/*/bin/python{python}"))), layer)

        recipe = Recipe(f"python-{python}", "downloaded", make)
        if self._may_download:
            try:
                with self._store.use(recipe):
                    pass
            except (ToolError, ObstacleError):
                self._progress.say("cannot download Python: using installed interpreters")
                self._may_download = False
        return recipe if self._store.has(recipe) else None

    def _describe(self, executable: Path) -> Any:
        try:
            return json.loads(self._tools.run(executable, "-I", "-S", "-c", DESCRIBE))
        except (OSError, ToolError):
            return None

    def _copy(self, paths: dict[str, str], layer: Path) -> None:
        name = f"python{paths['minor']}"
        stdlib = layer / Path(paths["stdlib"]).parent.name / name
        shutil.copytree(paths["stdlib"], stdlib, ignore=LEFT_OUT, ignore_dangling_symlinks=True)
        shutil.copytree(paths["extensions"], stdlib / "lib-dynload", dirs_exist_ok=True)
        for folder in ("bin", "lib"):
            (layer / folder).mkdir(exist_ok=True)
        shutil.copy(paths["executable"], layer / "bin/python")
        (layer / "bin/python3").symlink_to("python")

        include = Path(paths["include"])
        # Debian keeps the real pyconfig.h in a folder for the architecture.
        for headers in (include, include.parent / paths["multiarch"] / include.name):
            if headers.is_dir():
                shutil.copytree(headers, layer / "include" / include.name, dirs_exist_ok=True)

        binaries = [Path(paths["executable"]), *Path(paths["extensions"]).glob("*.so")]
        for soname, path in set(LINKED_LIBRARY.findall(self._tools.run("ldd", *binaries))):
            if not SYSTEM_LIBRARY.match(soname) and "/" not in soname:
                shutil.copyfile(path, layer / "lib" / soname)


def _bin_folders(configured: Sequence[Path]) -> Iterator[Path]:
    home = Path.home()
    pyenv = Path(os.environ.get("PYENV_ROOT", home / ".pyenv"))
    conda_list = home / ".conda/environments.txt"
    prefixes = [
        *configured,
        *sorted(pyenv.glob("versions/*"), reverse=True),
        *sorted(home.glob(".local/share/uv/python/*"), reverse=True),
        *map(Path, conda_list.read_text().splitlines() if conda_list.exists() else ()),
        Path(sys.base_prefix),
    ]
    folders = [*(prefix / "bin" for prefix in prefixes), *map(Path, os.get_exec_path())]
    # pyenv's shims are slow, and lead to the versions that are listed already.
    yield from dict.fromkeys(folder.resolve() for folder in folders if folder.name != "shims")
