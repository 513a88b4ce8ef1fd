"""Takes a pure-Python library from a git repository. It copies files, and runs none of them."""

import hashlib
import shutil
import tarfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torch_repro.builds.store import SITE, Recipe
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.library import LibrarySource, Releases, checkout_version

PROJECT_FILE = "pyproject.toml"
# Build tools write these, so a checkout often lacks them.
GENERATED = ("_version.py", "version.py", "__version__.py")
# Deep enough for `libs/core/src/NAME`.
DEEPEST = 4


def checkouts_of(
    repository: Path, name: str, modules: tuple[str, ...], releases: Releases, tools: Tools
) -> dict[str, LibrarySource]:
    """By version: the commit at HEAD, and the working tree if the library differs there."""
    commit, seconds = _git(tools, repository, "log", "-1", "--format=%H %ct", "HEAD").split()[-2:]
    time = datetime.fromtimestamp(int(seconds), UTC)
    listed = [version for version, release in releases.items() if release.is_searched]
    earlier = [one for one in listed if (releases[one].date or time.date()) <= time.date()]
    base = next(reversed(earlier), None)
    head = LibrarySource(name, modules, repository, commit, base or next(iter(listed), None))
    found = {checkout_version(base, time, commit, None): head}
    if _git(tools, repository, "rev-parse", "--is-inside-work-tree").strip() == "true":
        tree = replace(head, changes="")
        paths = [*_roots(tree, tools), PROJECT_FILE]
        if _git(tools, repository, "status", "--porcelain", "--untracked-files=all", "--", *paths):
            changes = _digest(repository, _working_files(tree, paths, tools))
            # A patch is the newest build, even on an old commit.
            version = checkout_version(next(reversed(listed), None), time, commit, changes)
            found[version] = replace(head, changes=changes)
    return found


def source_recipe(source: LibrarySource, installed: Path, tools: Tools) -> Recipe:
    """`installed` is the layer that holds the source's release and its dependencies."""

    def make(layer: Path, scratch: Path) -> None:
        released = [installed / SITE / module for module in source.modules]
        if any(any(folder.rglob("*.so")) for folder in released):
            raise ToolError("it has compiled parts, and only pure Python can run from a checkout")
        roots, files = _roots(source, tools), scratch / "files"
        if not roots:
            raise ToolError(f"the repository holds no package {' or '.join(source.modules)}")
        _export(source, roots, files, tools)
        (layer / SITE).mkdir()
        for root in map(PurePosixPath, roots):
            (files / root).rename(layer / SITE / root.name)
        for folder in released:
            for name in GENERATED:
                own = layer / SITE / folder.name / name
                if (folder / name).is_file() and own.parent.is_dir() and not own.exists():
                    shutil.copy(folder / name, own)
        if source.release is None:
            about = layer / SITE / f"{source.name.replace('-', '_')}-0.dist-info"
            about.mkdir()
            (about / "METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {source.name}\nVersion: 0\n"
            )

    inputs = [source.modules, source.commit, source.changes, installed.name]
    return Recipe(f"{source.name}-source-{source.commit[:7]}", inputs, make)


def declared_dependencies(
    source: LibrarySource, extras: Sequence[str], tools: Tools
) -> list[str] | None:
    """None where only a build script knows them. Those with a URL are left out."""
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


def _git(tools: Tools, repository: Path, *arguments: str | Path) -> str:
    return tools.run("git", "--no-optional-locks", "-C", repository, *arguments)


def _read(source: LibrarySource, path: str, tools: Tools) -> str:
    if source.changes is None:
        return _git(tools, source.repository, "show", f"{source.commit}:{path}")
    return (source.repository / path).read_text(encoding="utf-8-sig")


def _roots(source: LibrarySource, tools: Tools) -> list[str]:
    """The folder or file of each module. A package with `__init__.py` wins, then the topmost."""
    if source.changes is None:
        arguments = ("ls-tree", "-r", "-z", "--name-only", source.commit)
        names = _git(tools, source.repository, *arguments).split("\0")
    else:
        names = _working_files(source, ["."], tools)
    files = [PurePosixPath(name) for name in names if name.endswith(".py")]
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


def _working_files(source: LibrarySource, paths: Sequence[str], tools: Tools) -> list[str]:
    """Without the ignored ones, which may be secrets, and without links to the rest of the host."""
    flags = ("-z", "--cached", "--others", "--exclude-standard")
    names = _git(tools, source.repository, "ls-files", *flags, "--", *paths).split("\0")
    top = source.repository.resolve()
    return sorted(
        {name for name in names if (path := top / name).resolve() == path and path.is_file()}
    )


def _digest(repository: Path, names: Sequence[str]) -> str:
    whole = hashlib.sha256()
    for name in names:
        whole.update(name.encode() + hashlib.sha256((repository / name).read_bytes()).digest())
    return whole.hexdigest()


def _export(source: LibrarySource, roots: Sequence[str], folder: Path, tools: Tools) -> None:
    if source.changes is not None:
        for name in _working_files(source, roots, tools):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source.repository / name, folder / name)
        return
    packed = folder.with_suffix(".tar")
    _git(tools, source.repository, "archive", f"--output={packed}", source.commit, "--", *roots)
    with tarfile.open(packed) as archive:
        archive.extractall(folder, [one for one in archive if one.isfile()], filter="data")
