"""Reads an environment from a list of packages, a lock file or a venv. It runs none of its code."""

import os
import re
import tempfile
import tomllib
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from torch_repro.builds.tools import ToolError, Tools
from torch_repro.features.projects.requirements import lines_in
from torch_repro.model.library import PART_OF_TORCH, TIED_TO_TORCH
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text

# A lock file for every platform is long.
LARGEST_FILE = 50 * 2**20
EXPORT = ("export", "--frozen", "--no-hashes", "--no-header", "--no-annotate", "--no-emit-project")


@dataclass(frozen=True)
class Pinned:
    # The last name of its path.
    name: str
    torch: str
    python: str | None = None
    # The requirements besides torch and its parts. None for a build of torch alone.
    lines: tuple[str, ...] | None = None


def read_pinned(name: str, tools: Tools) -> Pinned:
    path, python = Path(name), None
    try:
        if path.is_dir():
            lines, python = _of_venv(path)
        elif path.suffix == ".lock":
            lines = _of_uv_lock(read_text(path, LARGEST_FILE), tools)
        elif path.suffix == ".toml":
            lines = _of_pylock(read_text(path, LARGEST_FILE))
        else:
            lines = list(lines_in(os.path.abspath(name), partial(_included, path), ""))
    except (ToolError, tomllib.TOMLDecodeError) as error:
        raise BadInputError(f"cannot read the lock file {name}: {error}") from error
    except (LookupError, TypeError) as error:
        raise BadInputError(f"{name} is no uv.lock, pylock.toml or venv") from error
    torch = next(filter(None, map(_version_of_torch, lines)), None)
    if torch is None:
        raise BadInputError(f"{name} pins no version of torch", "Add a line such as torch==2.9.1.")
    names = ((line, re.split(r"[^\w-]", line.lower().replace("_", "-"))[0]) for line in lines)
    kept = (line for line, one in names if one in TIED_TO_TORCH or not PART_OF_TORCH.match(one))
    return Pinned(os.path.basename(os.path.abspath(name)), torch, python, (*kept,))


def _included(first: Path, name: str) -> str:
    """A line that cannot be read is shown, so a list must not lead to any file of the host."""
    path, own = Path(name).resolve(), first.resolve()
    if path != own and not (path.suffix in (".txt", ".in") and path.is_relative_to(own.parent)):
        raise BadInputError(f"{first} includes {name}, which is no list of packages in its folder")
    return read_text(name)


def _version_of_torch(line: str) -> str | None:
    try:
        one = Requirement(line)
    except InvalidRequirement:
        return None
    is_meant = one.name.lower() == "torch" and (not one.marker or one.marker.evaluate())
    pins = (bound.version for bound in one.specifier if is_meant and bound.operator == "==")
    return next((version.partition("+")[0].removesuffix(".*") for version in pins), None)


def _of_venv(folder: Path) -> tuple[list[str], str]:
    site = sorted(folder.glob("lib/python3.*/site-packages"))[-1]
    # What came from a folder or a URL is not the index's release of that name.
    lines = [
        f"{one.name} @ file:" if one.read_text("direct_url.json") else f"{one.name}=={one.version}"
        for one in distributions(path=[str(site)])
    ]
    return sorted(lines), site.parent.name.removeprefix("python")


def _of_uv_lock(text: str, tools: Tools) -> list[str]:
    """A frozen export reads nothing else, and builds nothing."""
    sources = ((one["name"], one["source"]) for one in tomllib.loads(text)["package"])
    own = [name for name, source in sources if "." in source.values()]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "uv.lock").write_text(text)
        Path(scratch, "pyproject.toml").write_text(f'[project]\nname = "{own[0]}"\nversion = "0"')
        tools.uv(*EXPORT, "--project", scratch, "-o", f"{scratch}/out", scratch=Path(scratch))
        return Path(scratch, "out").read_text().splitlines()


def _of_pylock(text: str) -> list[str]:
    return [
        (f"{one['name']}=={one['version']}" if "wheels" in one else f"{one['name']} @ file:")
        + (f" ; {one['marker']}" if "marker" in one else "")
        for one in tomllib.loads(text)["packages"]
    ]
