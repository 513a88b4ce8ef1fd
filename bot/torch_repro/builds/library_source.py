"""Takes a pure-Python library from a git repository. It copies files, and runs none of them."""

import hashlib
import posixpath
import re
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torch_repro.builds.git import Git, GitHistory
from torch_repro.builds.store import SITE, Recipe
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.model.library import LibrarySource
from torch_repro.util.values import digest

PROJECT_FILE = "pyproject.toml"
# Build tools write these, so a checkout often lacks them.
GENERATED = re.compile(r"_*version_*(\.py|\.info|\.txt)?", re.IGNORECASE)
# Deep enough for `libs/core/src/NAME`.
DEEPEST = 4


def uncommitted_changes(source: LibrarySource, git: Git) -> str | None:
    """Returns a digest of the library in the working tree, if it differs from the commit.

    `git status` would run the filters that the checkout asks for, and so would `git archive`.
    """
    if git("rev-parse", "--is-inside-work-tree").strip() != "true":
        return None
    tree = replace(source, changes="")
    paths = [*_roots(tree, git), *_roots(source, git), PROJECT_FILE]
    committed, current = (
        {
            # Git may check text out with other line ends.
            name: hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()
            for name, content in _contents(one, paths, git).items()
        }
        for one in (source, tree)
    )
    return None if current == committed else digest(current)


def source_recipe(source: LibrarySource, installed: Path, tools: Tools) -> Recipe:
    """`installed` is the layer that holds the source's release and its dependencies."""

    def make(layer: Path, _scratch: Path) -> None:
        released = [installed / SITE / module for module in source.modules]
        if any(any(folder.rglob("*.so")) for folder in released):
            raise ToolError("it has compiled parts, and only pure Python can run from a checkout")
        git = Git(source.repository, tools.cancellation)
        if not (roots := _roots(source, git)):
            raise ToolError(f"the repository holds no package {' or '.join(source.modules)}")
        for root in roots:
            for name, content in _contents(source, [root], git).items():
                place = layer / SITE / PurePosixPath(name).relative_to(PurePosixPath(root).parent)
                place.parent.mkdir(parents=True, exist_ok=True)
                place.write_bytes(content)
        for file in (file for folder in released for file in folder.glob("*") if file.is_file()):
            own = layer / file.relative_to(installed)
            if GENERATED.fullmatch(file.name) and own.parent.is_dir() and not own.exists():
                shutil.copy(file, own)
        if source.release is None:
            about = layer / SITE / f"{source.name.replace('-', '_')}-0.dist-info"
            about.mkdir()
            (about / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {source.name}\nVersion: 0\n"
            )

    inputs = [source.modules, source.commit, source.changes, installed.name, GENERATED.pattern]
    return Recipe(f"{source.name}-source-{source.commit[:7]}", inputs, make)


def declared_dependencies(
    source: LibrarySource, extras: Sequence[str], tools: Tools
) -> list[str] | None:
    """Returns those without a URL, or None where only a build script knows them."""
    try:
        settings: Any = tomllib.loads(_read(source, PROJECT_FILE, tools))
        project = settings["project"]
        if canonicalize_name(project["name"]) != source.name:
            return None
        if "dependencies" in project.get("dynamic", ()):
            files = settings["tool"]["setuptools"]["dynamic"]["dependencies"]["file"]
            files = [files] if isinstance(files, str) else files
            texts = [_read(source, one, tools) for one in files]
            lines = [line.partition("#")[0] for text in texts for line in text.splitlines()]
        else:
            lines = list(project.get("dependencies", ()))
        for extra in extras:
            lines += project["optional-dependencies"][extra]
        return list(_by_name(lines, source.name))
    except (ToolError, OSError, ValueError, KeyError, TypeError):
        return None


def _by_name(lines: Sequence[str], own: str) -> Iterator[str]:
    for line in lines:
        with suppress(InvalidRequirement):
            wanted = Requirement(line)
            if not wanted.url and canonicalize_name(wanted.name) != own:
                yield str(wanted)


def _read(source: LibrarySource, path: str, tools: Tools) -> str:
    git = Git(source.repository, tools.cancellation)
    name = posixpath.normpath(path)
    return _contents(source, [name], git)[name].decode("utf-8-sig")


def _roots(source: LibrarySource, git: Git) -> list[str]:
    """Finds each module's folder or file. One with `__init__.py` wins, then the topmost."""
    files = [PurePosixPath(name) for name in _listed(source, git) if name.endswith(".py")]
    roots = []
    for module in source.modules:
        found = {
            (file.parts[at + 1 :] != ("__init__.py",), at, "/".join(file.parts[: at + 1]))
            for file in files
            for at, part in enumerate(file.parts[:DEEPEST])
            if part in (module, f"{module}.py")
            if not {"test", "tests", "docs", "examples"}.intersection(file.parts[:at])
        }
        roots += [min(found)[2]] if found else []
    return roots


def _listed(source: LibrarySource, git: Git) -> dict[str, str]:
    """Maps each path to its blob, or for the working tree to an empty string.

    Without ignored files, which may be secrets, and without links to the rest of the host.
    """
    if source.changes is None:
        tree = GitHistory(git).tree(source.commit)
        return {name: blob for name, blob in tree.items() if ".." not in name.split("/")}
    names = git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    top = source.repository.resolve()
    return {name: "" for name in names if (path := top / name).resolve() == path and path.is_file()}


def _contents(source: LibrarySource, roots: Sequence[str], git: Git) -> dict[str, bytes]:
    inside = tuple(f"{root}/" for root in roots)
    files = {
        name: blob for name, blob in _listed(source, git).items() if f"{name}/".startswith(inside)
    }
    if source.changes is not None:
        return {name: (source.repository / name).read_bytes() for name in files}
    blobs = GitHistory(git).blobs(set(files.values()))
    return {name: blobs[blob] for name, blob in files.items()}


def tags_of(name: str, release: str) -> list[str]:
    return [f"refs/tags/{prefix}{release}" for prefix in ("v", "", f"{name}-", f"{name}-v")]
