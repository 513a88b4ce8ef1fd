"""Names and order of torch versions."""

from collections.abc import Iterable, Sequence
from functools import cache

from packaging.version import Version

# Each step of an inquiry sorts all builds several times.
_parsed = cache(Version)


def ordered(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=_parsed)


def is_nightly(version: str) -> bool:
    return _parsed(version).is_devrelease


def line_of(version: str) -> tuple[int, ...]:
    return _parsed(version).release[:2]


def line_heads(versions: Iterable[str]) -> list[str]:
    """The newest patch of each release line, oldest line first."""
    releases = (version for version in ordered(versions) if not is_nightly(version))
    return list({line_of(version): version for version in releases}.values())


def resolve_name(name: str, versions: Sequence[str]) -> str | None:
    """The listed build that `stable`, `nightly`, `2.4` or `2.4.1` stands for."""
    if name == "nightly":
        matches = ordered(filter(is_nightly, versions))
    elif name in {"stable", "latest"}:
        matches = line_heads(versions)
    elif name.count(".") == 1:
        matches = [head for head in line_heads(versions) if line_of(head) == line_of(name)]
    else:
        matches = [version for version in versions if Version(version) == Version(name)]
    return matches[-1] if matches else None


def newest_of(versions: Sequence[str]) -> list[str]:
    """The latest release and the latest nightly, oldest first."""
    return ordered(filter(None, (resolve_name(name, versions) for name in ("stable", "nightly"))))
