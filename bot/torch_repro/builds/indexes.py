"""Reads the torch builds that one package index offers."""

import os
import platform
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated

from packaging.tags import Tag, platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pydantic import Field, StringConstraints
from pypi_simple import (
    DistributionPackage,
    ProjectPage,
    RepositoryPage,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)

from torch_repro.builds.pages import UnreachableError, fetch_page
from torch_repro.cancellation import Cancellation
from torch_repro.resources import environment_data
from torch_repro.values import Value

PYPI = "pypi"
# PyTorch's indexes answer 403 for what they do not have. From PyPI's mirror, that is a refusal.
MISSING, MISSING_ON_PYPI = (403, 404), (404,)

IndexUrl = Annotated[str, StringConstraints(pattern=r"^https?://\S+$")]


def _default_index(name: str) -> str:
    return str(environment_data("indexes")[name])


def _default_pypi() -> str:
    mirrors = (os.environ.get(name) for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"))
    return next(filter(None, mirrors), _default_index(PYPI))


class Indexes(Value):
    """None turns one of PyTorch's indexes off."""

    releases: IndexUrl | None = Field(default_factory=lambda: _default_index("releases"))
    nightlies: IndexUrl | None = Field(default_factory=lambda: _default_index("nightlies"))
    pypi: IndexUrl = Field(default_factory=_default_pypi)


@dataclass(frozen=True)
class TorchWheels:
    version: str
    # "cpu", "cu126", or PYPI.
    variant: str
    index: str = field(repr=False)
    pythons: frozenset[str]
    date: date | None
    # PyPI's wheels of the same release, for when these cannot be had.
    fallback: "TorchWheels | None" = field(default=None, compare=False, repr=False)
    # Of any one of the wheels, since they share their Python files.
    url: str | None = field(default=None, compare=False, repr=False)

    @property
    def requirement(self) -> str:
        return f"torch=={self.version}" + ("" if self.variant == PYPI else f"+{self.variant}")


def page_url(index: str, project: str) -> str:
    return f"{index.rstrip('/')}/{project}/"


def project_files(
    index: str,
    project: str,
    cancellation: Cancellation | None = None,
    missing: tuple[int, ...] = MISSING,
) -> list[DistributionPackage]:
    response = fetch_page(page_url(index, project), missing, cancellation or Cancellation())
    if response is None:
        return []
    try:
        files = ProjectPage.from_response(response, project).packages
        if "html" in response.headers.get("Content-Type", "html"):
            # pypi-simple reads upload times only from JSON pages.
            links = RepositoryPage.from_html(response.content).links
            times = {link.text: link.attrs.get("data-upload-time") for link in links}
            for file in files:
                if time := times.get(file.filename):
                    file.upload_time = datetime.fromisoformat(str(time))
    except (UnsupportedContentTypeError, UnsupportedRepoVersionError, ValueError) as error:
        raise UnreachableError("sent something that is no list of packages") from error
    return files


def host_wheels(
    files: Iterable[DistributionPackage],
) -> Iterator[tuple[Version, set[Tag], DistributionPackage]]:
    """Each wheel of a release or a nightly for this machine, with its version and tags."""
    for file in files:
        try:
            _, version, _, tags = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            continue
        fitting = {tag for tag in tags if tag.platform in _platforms()}
        if fitting and _is_release_or_nightly(version) and not file.is_yanked:
            yield version, fitting, file


def list_builds(
    index: str, variant: str, cancellation: Cancellation | None = None
) -> list[TorchWheels]:
    """The releases and nightlies that have a wheel for this machine."""
    wheels: dict[Version, list[tuple[set[str], DistributionPackage]]] = {}
    missing = MISSING_ON_PYPI if variant == PYPI else MISSING
    for version, tags, file in host_wheels(project_files(index, "torch", cancellation, missing)):
        pythons = {
            f"3.{tag.interpreter[3:]}"
            for tag in tags
            if _is_ordinary_cpython(tag.interpreter, tag.abi)
        }
        if pythons and (version.local or PYPI) == variant:
            wheels.setdefault(version, []).append((pythons, file))
    return [
        TorchWheels(
            version.public,
            variant,
            index,
            frozenset().union(*(pythons for pythons, _ in files)),
            date_of(version, [file.upload_time for _, file in files if file.upload_time]),
            url=files[0][1].url,
        )
        for version, files in sorted(wheels.items())
    ]


@cache
def _platforms() -> frozenset[str]:
    return frozenset({*platform_tags(), f"linux_{platform.machine()}", "any"})


def _is_ordinary_cpython(interpreter: str, abi: str) -> bool:
    return interpreter.startswith("cp3") and not abi.endswith("t")


def _is_release_or_nightly(version: Version) -> bool:
    dated = version.dev is None or len(str(version.dev)) == len("YYYYMMDD")
    return dated and version.pre is None and version.post is None and len(version.release) == 3


def date_of(version: Version, uploads: list[datetime]) -> date | None:
    if version.dev is not None:
        return date.fromisoformat(str(version.dev))
    # Wheels are sometimes added to a release months later.
    return min(uploads).astimezone(UTC).date() if uploads else None
