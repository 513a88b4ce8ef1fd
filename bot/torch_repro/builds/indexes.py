"""Reads the torch builds that one package index offers."""

import os
import platform
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated

import requests
from packaging.tags import platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pydantic import Field, StringConstraints
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    RepositoryPage,
    UnsupportedContentTypeError,
)

from torch_repro.resources import environment_data
from torch_repro.values import Value

# To connect, and to read. An index that is down must cost seconds.
TIMEOUT_SECONDS = (4, 15)
PYPI = "pypi"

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

    @property
    def requirement(self) -> str:
        return f"torch=={self.version}" + ("" if self.variant == PYPI else f"+{self.variant}")


class UnreachableError(Exception):
    pass


def project_files(index: str, project: str) -> list[DistributionPackage]:
    try:
        url, headers = f"{index.rstrip('/')}/{project}/", {"Accept": ACCEPT_JSON_PREFERRED}
        response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
        # PyTorch's indexes answer 403 for what they do not have.
        if response.status_code in {403, 404}:
            return []
        response.raise_for_status()
        files = ProjectPage.from_response(response, project).packages
        if "html" in response.headers.get("Content-Type", "html"):
            # pypi-simple reads upload times only from JSON pages.
            links = RepositoryPage.from_html(response.content).links
            times = {link.text: link.attrs.get("data-upload-time") for link in links}
            for file in files:
                if time := times.get(file.filename):
                    file.upload_time = datetime.fromisoformat(str(time))
    except (requests.RequestException, UnsupportedContentTypeError, ValueError) as error:
        raise UnreachableError from error
    return files


def list_builds(index: str, variant: str) -> list[TorchWheels]:
    """The releases and nightlies that have a wheel for this machine."""
    wheels: dict[Version, list[tuple[set[str], datetime | None]]] = {}
    for file in project_files(index, "torch"):
        try:
            _, version, _, tags = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            continue
        pythons = {
            f"3.{tag.interpreter[3:]}"
            for tag in tags
            if tag.platform in _platforms() and _is_ordinary_cpython(tag.interpreter, tag.abi)
        }
        wanted = (version.local or PYPI) == variant and _is_release_or_nightly(version)
        if pythons and wanted and not file.is_yanked:
            wheels.setdefault(version, []).append((pythons, file.upload_time))
    return [
        TorchWheels(
            version.public,
            variant,
            index,
            frozenset().union(*(pythons for pythons, _ in files)),
            _date_of(version, [uploaded for _, uploaded in files if uploaded]),
        )
        for version, files in sorted(wheels.items())
    ]


@cache
def _platforms() -> frozenset[str]:
    return frozenset({*platform_tags(), f"linux_{platform.machine()}"})


def _is_ordinary_cpython(interpreter: str, abi: str) -> bool:
    return interpreter.startswith("cp3") and not abi.endswith("t")


def _is_release_or_nightly(version: Version) -> bool:
    dated = version.dev is None or len(str(version.dev)) == len("YYYYMMDD")
    return dated and version.pre is None and version.post is None and len(version.release) == 3


def _date_of(version: Version, uploads: list[datetime]) -> date | None:
    if version.dev is not None:
        return date.fromisoformat(str(version.dev))
    # Wheels are sometimes added to a release months later.
    return min(uploads).astimezone(UTC).date() if uploads else None
