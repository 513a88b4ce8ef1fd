"""Builds and the axes that order them: torch's versions, a library's versions, or commits."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from packaging.version import InvalidVersion, Version

FIRST_WITH_NUMPY_2 = (2, 3)
# The name of torch's current release candidate. It is listed only where it is asked for.
CANDIDATE = "rc"
TORCH_REPOSITORY = "pytorch/pytorch"


@dataclass(frozen=True, order=True)
class Build:
    """One installable point on an axis. Builds compare by their place on it."""

    rank: Version | int
    name: str = field(compare=False)
    # Builds of one line are patches of each other, and the newest stands for them all.
    line: Hashable = field(compare=False)
    # It is made from the main branch, between two releases.
    is_nightly: bool = field(default=False, compare=False)


class Axis(ABC):
    """The order of one subject's builds, by their names."""

    subject: str

    @abstractmethod
    def build(self, name: str) -> Build: ...

    def ordered(self, names: Iterable[str]) -> list[str]:
        return sorted(set(names), key=self.build)

    def line_heads(self, names: Iterable[str]) -> list[str]:
        """The newest patch of each release line, oldest line first."""
        releases = (build for build in map(self.build, self.ordered(names)) if not build.is_nightly)
        return list({build.line: build.name for build in releases}.values())

    def resolve(self, name: str, names: Sequence[str]) -> str | None:
        """The listed build that `stable`, `nightly` or another name stands for."""
        if name == "nightly":
            matches = self.ordered(one for one in names if self.build(one).is_nightly)
        elif name == CANDIDATE:
            matches = list(filter(is_candidate, names))
        elif name in {"stable", "latest"}:
            matches = self.line_heads(one for one in names if not is_candidate(one))
        else:
            matches = self._named(name, names)
        return matches[-1] if matches else None

    def newest(self, names: Sequence[str]) -> list[str]:
        """The latest release and the latest nightly, oldest first."""
        return self.ordered(filter(None, (self.resolve(n, names) for n in ("stable", "nightly"))))

    def _named(self, name: str, names: Sequence[str]) -> list[str]:
        return [name] if name in names else []


@dataclass(frozen=True)
class VersionAxis(Axis):
    """The releases and nightlies of one distribution."""

    subject: str

    def build(self, name: str) -> Build:
        return _versioned(name)

    def _named(self, name: str, names: Sequence[str]) -> list[str]:
        wanted, names = self.build(name), [one for one in names if not is_candidate(one)]
        if name.count(".") == 1:
            return [one for one in self.line_heads(names) if self.build(one).line == wanted.line]
        return [one for one in names if self.build(one) == wanted]


class CommitAxis(Axis):
    """A stretch of a branch, oldest commit first."""

    subject = "commit"

    def __init__(self, commits: Sequence[str]) -> None:
        self._builds = {sha: Build(at, sha, line=at) for at, sha in enumerate(commits)}

    def build(self, name: str) -> Build:
        return self._builds[name]


# Each step of an inquiry sorts all builds several times.
@cache
def _versioned(name: str) -> Build:
    version = Version(name)
    return Build(version, name, version.release[:2], version.is_devrelease)


TORCH = VersionAxis("torch")


def ordered(versions: Iterable[str]) -> list[str]:
    return TORCH.ordered(versions)


def is_nightly(version: str) -> bool:
    return TORCH.build(version).is_nightly


def is_candidate(version: str) -> bool:
    """As in `2.17.0rc+1a2b3c4`. Its wheels get replaced, so the name ends in a hash of them."""
    return f"{CANDIDATE}+" in version


def as_version(written: str | None) -> Version | None:
    with suppress(InvalidVersion):
        return Version(written or "")
    return None


def line_of(version: str) -> tuple[int, ...]:
    return Version(version).release[:2]


def numpy_for(version: str) -> str:
    """The requirement for a NumPy that this torch can load."""
    return "numpy<2" if line_of(version) < FIRST_WITH_NUMPY_2 else "numpy"


def line_heads(versions: Iterable[str]) -> list[str]:
    return TORCH.line_heads(versions)


def resolve_name(name: str, versions: Sequence[str]) -> str | None:
    return TORCH.resolve(name, versions)


def newest_of(versions: Sequence[str]) -> list[str]:
    return TORCH.newest(versions)
