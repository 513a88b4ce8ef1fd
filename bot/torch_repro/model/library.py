"""Values about the libraries that a script imports: their releases, checkouts and models."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path

from packaging.version import Version

from torch_repro.model.axis import VersionAxis

# Each of their releases is built for one torch.
TIED_TO_TORCH = ("torchvision", "torchaudio")
# These are made for one build of torch, and so are a part of it.
PART_OF_TORCH = re.compile(
    rf"(?:torch|{'|'.join(TIED_TO_TORCH)}|(?:pytorch-)?triton|cmake|lit)$|nvidia-|cuda-"
)
CHECKOUT = re.compile(r"\.dev\d{14}\+g([0-9a-f]{7})")
# In a checkout's version: it is not on the main branch; it lacks the latest release.
OFF_MAIN, BEHIND = ".branch", ".behind"


@dataclass(frozen=True)
class Release:
    date: "date | None" = None
    # False for one that is run only if a report names it: yanked, a candidate, or without a wheel.
    is_searched: bool = True
    has_wheel: bool = True


# By version, oldest first.
Releases = Mapping[str, Release]


@dataclass(frozen=True)
class LibrarySource:
    """A library as the files of a git repository, in place of a wheel."""

    name: str
    # What scripts import it as.
    modules: tuple[str, ...]
    repository: Path
    commit: str
    # The release that gives it its metadata, its generated files and, at need, its dependencies.
    release: str | None = None
    # A digest of the working tree, if that is meant and not the commit.
    changes: str | None = None
    # For a commit that is not on the main branch: the branch that is checked out, if any is.
    branch: str | None = None


@dataclass(frozen=True)
class HubModel:
    """The files of one model that a script may read."""

    # As the script writes them.
    name: str
    revision: str
    # As the Hub knows them.
    repository: str
    commit: str
    files: tuple[str, ...]
    size: int
    hub: str | None = None
    token_variable: str | None = None
    most_bytes: int = 0


@dataclass(frozen=True)
class Project:
    """A user's folder, as each build gets it."""

    # Of its files and its dependencies.
    digest: str
    # The versions of the dependencies that it shares with torch, which a build may overrule.
    shared: tuple[tuple[str, str], ...]
    # Given a build's layers, it gives its own by their roles, and holds them.
    layers: Callable[[Mapping[str, Path], ExitStack], Mapping[str, Path]] = field(
        compare=False, repr=False
    )
    # Those of its dependencies that are installed beside each build, and not once for all.
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Additions:
    """What a run asks for beyond the names of its packages and the versions that it prefers."""

    # The packages for which no other version will do.
    exact: tuple[str, ...] = ()
    # The config's entries with extras or bounds.
    requirements: tuple[str, ...] = ()
    # For a control run: the versions to install wherever the requirements allow them.
    dependencies: tuple[tuple[str, str], ...] = ()
    # The day of the oldest of these releases. Build tools such as setuptools are those of that day.
    released: date | None = None
    source: LibrarySource | None = None
    models: tuple[HubModel, ...] = ()
    project: Project | None = None


@dataclass(frozen=True)
class LibraryAxis(VersionAxis):
    """A library's releases, with the checked-out commit as its nightly."""

    checkouts: tuple[str, ...] = ()

    def newest(self, names: Sequence[str]) -> list[str]:
        return self.ordered([*self.line_heads(names)[-1:], *self.checkouts])


def checkout_version(after: str | None, time: datetime, commit: str, marks: str = "") -> str:
    """A version for a checkout, which sorts between the release `after` and the next one."""
    release = Version(after or "0")
    number = 0 if release.post is None else release.post + 1
    moment = f"{time.astimezone(UTC):%Y%m%d%H%M%S}"
    return f"{release.base_version}.post{number}.dev{moment}+g{commit[:7]}{marks}"


def is_checkout(version: str) -> bool:
    return bool(CHECKOUT.search(version))


def is_working_tree(version: str) -> bool:
    return ".dirty." in version


def is_outside_search(version: str) -> bool:
    """It is no successor of the releases, so it gets a row, and no verdict rests on it."""
    return is_working_tree(version) or BEHIND in version


def build_words(name: str, version: str, branch: str | None = None) -> str:
    """A build of a library as people name it: "kornia 0.7.4" or "kornia main (1a2b3c4)"."""
    if is_working_tree(version):
        return f"{name} working tree"
    checkout = CHECKOUT.search(version)
    if not checkout:
        return f"{name} {version}"
    if OFF_MAIN not in version:
        return f"{name} main ({checkout[1]})"
    return f"{name} branch {branch} ({checkout[1]})" if branch else f"{name} commit {checkout[1]}"


def libraries_words(libraries: Mapping[str, str]) -> str:
    return ", ".join(build_words(name, version) for name, version in libraries.items())


def name_once(builds: Iterable[str]) -> list[str]:
    """For a list of builds in words, of which only the first needs the library's name."""
    return [
        one.partition(" ")[2] if at and one[0].isalpha() and " " in one else one
        for at, one in enumerate(builds)
    ]
