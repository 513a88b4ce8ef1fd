"""Lists a library's releases, and chooses the versions that are installed beside one torch."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage

from torch_repro.builds.library_source import declared_dependencies
from torch_repro.builds.listing import (
    MISSING_ON_PYPI,
    UnreachableError,
    fetch_page,
    project_files,
)
from torch_repro.builds.resolving import TORCH_FAMILY, OwnIndexError, Pins, Resolver, format_pins
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.model.axis import numpy_for
from torch_repro.model.library import Additions, Release, Releases
from torch_repro.util.cancellation import Cancellation


def list_releases(index: str, name: str, cancellation: Cancellation) -> Releases:
    """Returns none for a name that the index does not know. Raises `UnreachableError`."""
    files: dict[Version, list[DistributionPackage]] = {}
    for file in project_files(index, name, cancellation, MISSING_ON_PYPI):
        with suppress(InvalidVersion):
            files.setdefault(Version(Version(file.version or "").public), []).append(file)
    return {str(version): _release(version, files[version]) for version in sorted(files)}


def released_sources(
    index: str, name: str, version: str, modules: Collection[str], cancellation: Cancellation
) -> dict[str, str]:
    """Returns by path the Python files of a release's modules. Raises `UnreachableError`."""
    files = project_files(index, name, cancellation, MISSING_ON_PYPI)
    # The Python files are the same on every platform.
    wheels = (file for file in files if file.package_type == "wheel")
    url = next((file.url for file in wheels if file.version == version), None)
    wheel = fetch_page(url, MISSING_ON_PYPI, cancellation) if url else None
    if wheel is None:
        return {}
    try:
        with ZipFile(BytesIO(wheel.content)) as archive:
            return {
                path: archive.read(path).decode(errors="replace")
                for path in archive.namelist()
                if path.endswith(".py") and path.partition("/")[0].removesuffix(".py") in modules
            }
    except BadZipFile as error:
        raise UnreachableError("sent something that is no wheel") from error


def _release(version: Version, files: Sequence[DistributionPackage]) -> Release:
    wheels = [file for file in files if file.package_type == "wheel"]
    times = [file.upload_time for file in wheels or files if file.upload_time]
    is_offered = any(not file.is_yanked for file in wheels)
    day = min(times).astimezone(UTC).date() if times else None
    return Release(day, is_offered and not version.is_prerelease, bool(wheels))


@dataclass(frozen=True)
class PackagePlan:
    """All that decides which packages are installed beside one torch."""

    requirements: list[str]
    exact: dict[str, str]
    preferred: dict[str, str]
    # Installed without their dependencies, because a checkout declares its own.
    bare: dict[str, str]
    is_checkout: bool
    dependencies: dict[str, str]

    @property
    def has_versions(self) -> bool:
        return bool(self.exact or self.preferred)


def plan_packages(
    packages: Mapping[str, str | None], additions: Additions, tools: Tools
) -> PackagePlan:
    configured = {canonicalize_name(Requirement(one).name): one for one in additions.requirements}
    wanted, more, bare = dict(packages), [], {}
    if source := additions.source:
        extras = Requirement(configured.get(canonicalize_name(source.name), source.name)).extras
        declared = declared_dependencies(source, sorted(extras), tools)
        if declared is not None or source.release is None:
            del wanted[source.name]
            more, bare = declared or [], {source.name: source.release} if source.release else {}
    versions = {name: version for name, version in wanted.items() if version}
    exact = {name: versions.pop(name) for name in additions.exact if name in versions}
    return PackagePlan(
        [*(configured.get(canonicalize_name(name), name) for name in sorted(wanted)), *more],
        exact,
        {name: version for name, version in versions.items() if name not in TORCH_FAMILY},
        bare,
        source is not None,
        dict(additions.dependencies),
    )


def resolve_packages(
    resolver: Resolver, torchs: Pins, plan: PackagePlan, as_of: date | None
) -> dict[str, str]:
    """Keeps every exact version, and as many of the preferred ones as fit this torch.

    `torchs` are the versions of torch's own dependencies. They move only where a package needs it.
    """
    numpy = numpy_for(resolver.build.version)

    def resolve(kept: Pins) -> dict[str, str]:
        wanted = [*plan.requirements, *format_pins(kept).splitlines()]
        day = as_of if kept or plan.is_checkout else resolver.build.date
        if plan.dependencies:
            loose = replace(resolver, preferred={**torchs, **plan.dependencies})
            return (
                loose.resolve([numpy, *(plan.dependencies.keys() & torchs), *wanted], None)
                | plan.bare
            )
        try:
            resolved = resolver.resolve([*format_pins(torchs).splitlines(), *wanted], day)
        except OwnIndexError:
            raise
        except ToolError:
            resolved = replace(resolver, preferred=torchs).resolve([numpy, *wanted], day)
        return resolved | plan.bare

    kept, resolved = plan.exact, None
    if plan.preferred:
        with suppress(ToolError):
            return resolve(kept | plan.preferred)
    # One that does not fit must not take the others with it.
    for name, version in sorted(plan.preferred.items()) if len(plan.preferred) > 1 else ():
        with suppress(ToolError):
            resolved = resolve(kept | {name: version})
            kept = kept | {name: version}
    return resolved or resolve(kept)


def installed_versions(sites: Sequence[Path]) -> dict[str, str]:
    """`sites` are in import order, so the first that has a distribution decides."""
    found: dict[str, str] = {}
    for about in (about for site in sites for about in site.glob("*.dist-info")):
        name, _, version = about.stem.rpartition("-")
        with suppress(InvalidVersion):
            found.setdefault(canonicalize_name(name), Version(version).public)
    return found
