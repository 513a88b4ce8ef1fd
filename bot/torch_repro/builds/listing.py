"""Joins the indexes into one list of builds."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from torch_repro.builds.indexes import PYPI, Indexes, TorchWheels, UnreachableError, list_builds
from torch_repro.errors import ReproError
from torch_repro.network import mirror_only
from torch_repro.versions import is_nightly, ordered


@dataclass(frozen=True)
class Listing:
    # By version, oldest first.
    builds: dict[str, TorchWheels]
    # What could not be listed, in the comment's words.
    untested: tuple[str, ...]


def list_all(
    indexes: Indexes,
    variants: Sequence[str] = ("cpu",),
    choose: Callable[[Sequence[TorchWheels]], TorchWheels] = lambda offered: offered[0],
) -> Listing:
    """One build per version. `choose` picks among a version's variants; PyPI's comes last."""

    def sources(template: str | None) -> list[tuple[str, str]]:
        if template is None or mirror_only():
            return []
        return [(template.replace("{variant}", variant), variant) for variant in variants]

    releases, nightlies = sources(indexes.releases), sources(indexes.nightlies)
    everything = [*releases, *nightlies, (indexes.pypi, PYPI)]
    with ThreadPoolExecutor(len(everything)) as pool:
        pages = dict(zip(everything, pool.map(_try_listing, everything), strict=True))

    on_pypi = pages[indexes.pypi, PYPI]
    release_dates = {build.version: build.date for build in on_pypi or ()}
    # On a mirror without upload times, resolving as of a date would find nothing at all.
    undated = bool(on_pypi) and not any(release_dates.values())
    offered: dict[str, list[TorchWheels]] = {}
    for build in (build for page in pages.values() for build in page or ()):
        # The times on PyTorch's indexes say when a file was last stored, not when it was released.
        day = None if undated else release_dates.get(build.version) or build.date
        offered.setdefault(build.version, []).append(replace(build, date=day))
    if not offered:
        cause = "cannot be reached" if on_pypi is None else "lists no torch for this platform"
        raise ReproError(
            f"no torch builds found: PyPI {cause}",
            "Check the network, or name a mirror under `indexes.pypi` in the config.",
        )

    untested = []
    if all(map(is_nightly, offered)):
        untested.append("releases: index unreachable")
    if not any(map(is_nightly, offered)):
        untested.append(f"nightly: {_why_none(indexes, [pages[page] for page in nightlies])}")
    return Listing({name: choose(offered[name]) for name in ordered(offered)}, tuple(untested))


def _try_listing(source: tuple[str, str]) -> list[TorchWheels] | None:
    try:
        return list_builds(*source)
    except UnreachableError:
        return None


def _why_none(indexes: Indexes, pages: list[list[TorchWheels] | None]) -> str:
    if indexes.nightlies is None:
        return "index turned off"
    if mirror_only():
        return "index unreachable (mirror-only mode)"
    return "index unreachable" if None in pages else "none listed"
