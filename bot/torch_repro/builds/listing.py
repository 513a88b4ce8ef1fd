"""Joins the indexes into one list of builds, and tells which Python each runs on."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

from packaging.version import Version

from torch_repro.builds.indexes import UNREACHABLE, TorchWheels, UnreachableError, list_builds
from torch_repro.model.axis import is_nightly, line_heads, line_of, ordered
from torch_repro.model.config import PYPI, Indexes
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ReproError
from torch_repro.util.files import environment_data
from torch_repro.util.host import mirror_only

# An index's URL and the variant that it serves.
Source = tuple[str, str]

# The oldest Python that the harness runs on.
OLDEST = Version("3.7")
# Older lines are seldom searched, and would pull the choice towards old Pythons.
COUNTED = (2, 0)


@dataclass(frozen=True)
class Listing:
    # By version, oldest first.
    builds: dict[str, TorchWheels]
    # What could not be listed, in the comment's words.
    untested: tuple[str, ...]
    # Each index that failed, even if another made up for it: "releases: index answered 500".
    faults: tuple[str, ...] = ()


def list_all(
    indexes: Indexes,
    variants: Sequence[str] = ("cpu",),
    choose: Callable[[Sequence[TorchWheels]], TorchWheels] = lambda offered: offered[0],
    cancellation: Cancellation | None = None,
) -> Listing:
    """One build per version. `choose` picks among a version's variants; PyPI's comes last."""

    def sources(template: str | None) -> list[Source]:
        if template is None or mirror_only():
            return []
        return [(template.replace("{variant}", variant), variant) for variant in variants]

    pypi = indexes.pypi, PYPI
    kinds = {
        "releases": sources(indexes.releases),
        "nightly": sources(indexes.nightlies),
        "PyPI": [pypi],
    }
    pages, reasons = _read([one for some in kinds.values() for one in some], cancellation)
    why = {kind: reasons[one] for kind, some in kinds.items() for one in some if one in reasons}

    on_pypi = {build.version: build for build in pages.get(pypi, ())}
    # On a mirror without upload times, resolving as of a date would find nothing at all.
    undated = bool(on_pypi) and not any(build.date for build in on_pypi.values())
    offered: dict[str, list[TorchWheels]] = {}
    for build in (build for page in pages.values() for build in page):
        twin = on_pypi.get(build.version) if build.variant != PYPI else None
        # The times on PyTorch's indexes say when a file was last stored, not when it was released.
        day = None if undated else (twin and twin.date) or build.date
        offered.setdefault(build.version, []).append(replace(build, date=day, fallback=twin))
    if not offered:
        cause = why.get("PyPI", "lists no torch for this platform")
        raise ReproError(
            f"no torch builds found: PyPI {'cannot be reached' if cause == UNREACHABLE else cause}",
            "Check the network, or name a mirror under `indexes.pypi` in the config.",
        )

    untested = []
    if all(map(is_nightly, offered)):
        untested.append(f"releases: index {why.get('releases') or why.get('PyPI', UNREACHABLE)}")
    if not any(map(is_nightly, offered)):
        untested.append(f"nightly: {_why_none(indexes, why.get('nightly'))}")
    builds = {name: choose(offered[name]) for name in ordered(offered)}
    return Listing(builds, tuple(untested), tuple(f"{kind}: index {why[kind]}" for kind in why))


def _read(
    sources: Sequence[Source], cancellation: Cancellation | None
) -> tuple[dict[Source, list[TorchWheels]], dict[Source, str]]:
    """The builds of each index that answered, and the reason for each that did not."""
    pages, reasons, reading = {}, {}, Cancellation()
    with (
        (cancellation or Cancellation()).stopping(reading.cancel),
        ThreadPoolExecutor(len(sources)) as pool,
    ):
        try:
            started = [pool.submit(partial(list_builds, *one, reading)) for one in sources]
            for source, page in zip(sources, started, strict=True):
                try:
                    pages[source] = page.result()
                except UnreachableError as error:
                    reasons[source] = error.reason
        finally:
            # After an interrupt, the pool would wait for every page.
            reading.cancel()
    return pages, reasons


def _why_none(indexes: Indexes, reason: str | None) -> str:
    if indexes.nightlies is None:
        return "index turned off"
    if mirror_only():
        return "index unreachable (mirror-only mode)"
    return f"index {reason}" if reason else "none listed"


@cache
def _compile_since() -> dict[str, str]:
    return dict(environment_data("python")["compile_since"])


def usable_pythons(build: TorchWheels, *, compiles: bool) -> set[str]:
    return {
        python
        for python in build.pythons
        if Version(python) >= OLDEST
        and not (compiles and line_of(build.version) < line_of(_compile_since().get(python, "0")))
    }


def python_preference(builds: Iterable[TorchWheels], wanted: str | None) -> list[str]:
    """The wanted Python, then those that the most lines share, so that bisections keep to one.

    It does not depend on the script, so that reports share their layers.
    """
    builds = list(builds)
    heads = line_heads(build.version for build in builds)
    releases = [one for one in builds if one.version in heads and line_of(one.version) >= COUNTED]
    shared_by = Counter(
        python for build in releases for python in usable_pythons(build, compiles=True)
    )
    return sorted(
        {python for build in builds for python in build.pythons},
        key=lambda python: (python == wanted, shared_by[python], Version(python)),
        reverse=True,
    )
