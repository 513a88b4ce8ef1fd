"""Finds what a project's build and its tests need installed. Pure."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torch_repro.builds.resolving import TORCH_FAMILY
from torch_repro.util.errors import BadInputError
from torch_repro.util.values import Value, did_you_mean

# The names of an extra, a group or a file. The second kind counts only without one of the first.
FOR_TESTS = (r"test(?:s|ing)?", r"dev(?:el|elopment)?")
FILE = r"(?:(?:requirements[-_./]+)+{0}|{0}[-_/]requirements)\.(?:txt|in)"
INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
ITSELF = re.compile(r"(?:-e +|--editable[ =]+)?[./]+(?:\[(.*)\])?")
FIRST_WITHOUT_PKG_RESOURCES, LAST_YEAR_WITH_PKG_RESOURCES = 82, 2025


class Built(Value):
    """What the project's build script has said. Untrusted."""

    # Empty where nothing was installed.
    name: str = ""
    requires: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    is_compiled: bool = False
    # It needs these to go on.
    needs: tuple[str, ...] = ()
    failure: str | None = None
    log: str = ""


@dataclass
class Requirements:
    python: str
    # Each is a name with its extras and bounds.
    wanted: list[str] = field(default_factory=list)
    # The lines that name no package of an index.
    refused: list[str] = field(default_factory=list)

    def add(self, lines: Iterable[str], built: Built, extra: str = "") -> None:
        """With `extra`, only the lines that it brings in."""
        python = {"python_version": self.python, "python_full_version": f"{self.python}.0"}
        for line in lines:
            try:
                one = Requirement(line)
            except InvalidRequirement:
                self.refused.append(line)
                continue
            if one.marker and not one.marker.evaluate(python | {"extra": extra}):
                continue
            one.marker, name = None, canonicalize_name(one.name)
            if one.url:
                self.refused += [name] * (name not in TORCH_FAMILY)
            # The project's bounds on torch are the very thing that is being tried.
            text = name if name in TORCH_FAMILY else str(one)
            if text not in self.wanted and (name in TORCH_FAMILY or not one.url):
                self.wanted.append(text)
                for own in one.extras if name == canonicalize_name(built.name) else ():
                    self.add(built.requires, built, own)

    def others(self, built: Built) -> list[str]:
        own = ("torch", "triton", "pytorch-triton", canonicalize_name(built.name))
        return [one for one in self.wanted if canonicalize_name(Requirement(one).name) not in own]


def settings_of(text: str | None) -> dict[str, Any]:
    try:
        return tomllib.loads(text or "")
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"pyproject.toml: {error}") from error


def for_building(settings: dict[str, Any], python: str) -> Requirements:
    found = Requirements(python, ["build", "installer"])
    found.add(settings.get("build-system", {}).get("requires", ["setuptools"]), Built())
    return found


def as_declared(settings: dict[str, Any]) -> Built:
    """For a project that cannot be installed, and whose tests run from its folder."""
    project = settings.get("project", {})
    extras, lines = project.get("optional-dependencies", {}), [*project.get("dependencies", ())]
    for extra, own in extras.items():
        for name, _, marker in (one.partition(";") for one in own):
            lines.append(f"{name} ; extra == {extra!r}" + (marker and f" and ({marker})"))
    return Built(name=project.get("name", ""), requires=tuple(lines), extras=tuple(extras))


def for_running(
    settings: dict[str, Any],
    built: Built,
    paths: Collection[str],
    text: Callable[[str], str | None],
    python: str,
    named: Sequence[str] = (),
    *,
    has_tests: bool = True,
) -> Requirements:
    """`named` are extras, groups and files, which replace those found by name, or packages."""
    groups, found = _groups(settings), Requirements(python)
    found.add(built.requires, built)
    sources = [*built.extras, *groups, *paths]
    added = [one for one in named if posixpath.normpath(one) not in sources]
    for name in added:
        if (hint := did_you_mean(name, sources, "")) or re.search(r"/|\.(?:txt|in)$", name):
            hint = hint or "give a file's path from the project's folder"
            raise BadInputError(f"--with: the project has no extra, group or file {name!r}; {hint}")
    by_name = (
        [one for one in sources if re.fullmatch(FILE.format(kind) if one in paths else kind, one)]
        for kind in FOR_TESTS * has_tests
    )
    chosen = [posixpath.normpath(one) for one in named if one not in added]
    chosen = chosen or next(filter(None, by_name), [])
    for name in dict.fromkeys([*["requirements.txt"] * (not found.wanted), *chosen]):
        found.add(built.requires if name in built.extras else (), built, name)
        found.add(groups.get(name, ()), built)
        found.add(lines_in(name, text, built.name), built)
    found.add([*added, *["pytest"] * has_tests], built)
    return found


def _groups(settings: dict[str, Any]) -> dict[str, Sequence[str]]:
    """Poetry's bounds are no standard ones, and are left out."""
    tool, standard = settings.get("tool", {}), settings.get("dependency-groups", {})
    poetry = tool.get("poetry", {})
    groups = {name: [*one.get("dependencies", ())] for name, one in poetry.get("group", {}).items()}
    older = [*poetry.get("dev-dependencies", ()), *tool.get("uv", {}).get("dev-dependencies", ())]
    try:
        resolved = {name: resolve_dependency_groups(standard, name) for name in standard}
    except ExceptionGroup as errors:
        raise BadInputError(f"pyproject.toml: {errors.exceptions[0]}") from errors
    return {**({"dev": older} if older else {}), **groups, **resolved}


def lines_in(
    path: str, text: Callable[[str], str | None], project: str, inside: Sequence[str] = ()
) -> Iterator[str]:
    """Not through uv or pip, which would follow a file to other indexes and build from source."""
    for written in (text(path) or "").replace("\\\n", " ").splitlines() * (path not in inside):
        line = re.sub(r"(?:^|\s)#.*|\s--hash.*", "", written).strip()
        if included := INCLUDE.fullmatch(line):
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), included[1]))
            yield from lines_in(other, text, project, (*inside, path))
        elif itself := ITSELF.fullmatch(line):
            yield from [f"{project}[{itself[1] or ''}]"] * bool(project)
        elif line and not re.match(r"-(?!-?e)|--extra", line):
            yield line


def bounds_of_its_day(last_commit: date | None, torchs: Mapping[str, str]) -> list[str]:
    """An older project may import `pkg_resources`, which the setuptools of a newer torch lacks."""
    is_older = last_commit and last_commit.year <= LAST_YEAR_WITH_PKG_RESOURCES
    lacks_it = Version(torchs.get("setuptools", "0")).major >= FIRST_WITHOUT_PKG_RESOURCES
    return [f"setuptools<{FIRST_WITHOUT_PKG_RESOURCES}"] if is_older and lacks_it else []
