"""Resolves and installs wheels for one build with uv."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from packaging.version import Version
from pypi_simple import DistributionPackage

from torch_repro.builds.listing import (
    MISSING,
    TorchWheels,
    UnreachableError,
    date_of,
    fetch_page,
    host_wheels,
    page_url,
    project_files,
)
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.model.axis import is_nightly, line_of
from torch_repro.model.config import PYPI
from torch_repro.model.library import TIED_TO_TORCH
from torch_repro.model.markers import is_for_another_system

# Built against one torch, and so served by the same index.
TORCH_FAMILY = ("torch", *TIED_TO_TORCH, "triton", "pytorch-triton")
PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)
# A nightly's companion is that of its day or of the next. The rest is for days without one.
MOST_COMPANIONS_TRIED = 4

Pins = Mapping[str, str]

# A companion can follow its torch by a few days.
MARGIN = timedelta(days=7)


class OwnIndexError(ToolError):
    """The build's own index did not deliver. PyPI's wheels of the same release may still do."""


def day_of_build_tools(released: date | None, torchs: date | None, python: str) -> date | None:
    """None where torch's own will do. Those from before a Python came out do not run on it."""
    day = released and max(released, date(2011 + int(python.partition(".")[2]), 10, 31))
    return day if day and day < (torchs or date.max) else None


def parse_pins(text: str) -> dict[str, str]:
    return dict(PIN.findall(text))


def format_pins(pins: Pins) -> str:
    return "".join(f"{name}=={version}\n" for name, version in sorted(pins.items()))


@dataclass(frozen=True)
class Resolver:
    tools: Tools
    build: TorchWheels
    pypi: str
    interpreter: Path
    scratch: Path
    # Versions to keep wherever the requirements allow it.
    preferred: Pins = field(default_factory=dict)

    def resolve(self, requirements: Iterable[str], as_of: date | None) -> dict[str, str]:
        """torchvision and torchaudio follow the build, unless the requirements pin them."""
        wanted = list(filterfalse(is_for_another_system, requirements))
        resolved, pinned = self._compile(wanted, as_of), parse_pins("\n".join(wanted))
        for name in TIED_TO_TORCH:
            if name in resolved and name not in pinned:
                resolved = self._with_companion(name, wanted, resolved, as_of)
                wanted.append(f"{name}=={resolved[name]}")
        return resolved

    def pins_for(self, requirement: str, *flags: str) -> dict[str, str]:
        """By itself, without torch."""
        return parse_pins(self._pip("compile", "-", *flags, stdin=requirement))

    def build_tools(self, day: date) -> dict[str, str]:
        """A release may import what its day's setuptools had, and never declare it."""
        with suppress(ToolError):
            return self.pins_for("setuptools", f"--exclude-newer={day}")
        return {}

    def install(self, pins: Pins, site: Path) -> None:
        site.mkdir()
        if not pins:
            return
        flags = ("--no-deps", "--link-mode=hardlink", f"--target={site}")
        try:
            self._pip("install", "--requirements=-", *flags, stdin=format_pins(pins))
        except ToolError as error:
            if self.build.variant != PYPI and pins.keys() & TORCH_FAMILY:
                raise OwnIndexError(str(error)) from error
            raise

    def _with_companion(
        self, name: str, wanted: list[str], resolved: dict[str, str], as_of: date | None
    ) -> dict[str, str]:
        build, cancellation, chosen = self.build, self.tools.cancellation, Version(resolved[name])
        with _own_index_errors():
            own_page = project_files(build.index, name, cancellation)
            if is_nightly(build.version):
                versions = companion_versions(build, own_page, {})
            else:
                is_pypi = build.variant == PYPI
                on_pypi = own_page if is_pypi else project_files(self.pypi, name, cancellation)
                fitting = companion_versions(build, own_page, release_dates(on_pypi))
                # uv took the newest release that resolves.
                versions = [one for one in fitting if one <= chosen]
        for version in versions[:MOST_COMPANIONS_TRIED]:
            if version == chosen:
                return resolved
            with suppress(ToolError):
                return self._compile([*wanted, f"{name}=={version}"], as_of)
        raise OwnIndexError(f"the build's index has no {name} that goes with it")

    def _compile(self, requirements: Iterable[str], as_of: date | None) -> dict[str, str]:
        flags = []
        if as_of:
            flags.append(f"--exclude-newer={as_of + MARGIN}T23:59:59Z")
            # On PyTorch's indexes these have no release date.
            undated = ("torch",) if self.build.variant == PYPI else TORCH_FAMILY
            flags += [f"--exclude-newer-package={name}=false" for name in undated]
        wanted = "\n".join([self.build.requirement, *requirements])
        # uv keeps to the versions that its output file already holds.
        result = self.scratch / "resolution.txt"
        result.write_text(format_pins(self.preferred))
        self._pip("compile", "-", "--no-annotate", f"--output-file={result}", *flags, stdin=wanted)
        return parse_pins(result.read_text())

    def _pip(self, *arguments: str, stdin: str) -> str:
        return self.tools.uv(
            "pip",
            *arguments,
            "--only-binary=:all:",
            f"--python={self.interpreter}",
            # Single pages, not a second index: that would outrank PyPI for all that it lists.
            *(f"--find-links={page}" for page in self._family_pages),
            scratch=self.scratch,
            stdin=stdin,
            UV_DEFAULT_INDEX=self.pypi,
            LD_LIBRARY_PATH=str(self.interpreter.parents[1] / "lib"),
        )

    @cached_property
    def _family_pages(self) -> list[str]:
        """Lists the pages of torch's family that exist, since uv stops at one that does not."""
        if self.build.variant == PYPI:
            return []
        pages = (page_url(self.build.index, name) for name in TORCH_FAMILY)
        with _own_index_errors():
            return [page for page in pages if fetch_page(page, MISSING, self.tools.cancellation)]


@contextmanager
def _own_index_errors() -> Iterator[None]:
    try:
        yield
    except UnreachableError as error:
        raise OwnIndexError(f"index {error.reason}") from error


def release_dates(on_pypi: Iterable[DistributionPackage]) -> dict[str, date | None]:
    uploads: dict[Version, list[datetime]] = {}
    for version, _, file in host_wheels(on_pypi):
        uploads.setdefault(version, []).extend(filter(None, [file.upload_time]))
    return {version.public: date_of(version, times) for version, times in uploads.items()}


def companion_versions(
    build: TorchWheels, own_page: Iterable[DistributionPackage], dates: Mapping[str, date | None]
) -> list[Version]:
    """Lists the versions on the build's own index that may go with it, the likeliest first."""
    # Some wheels for Arm carry no variant.
    variants = {None} if build.variant == PYPI else {None, build.variant}
    listed = {
        version
        for version, _, _ in host_wheels(own_page)
        # torchaudio has torch's numbers, which is all there is to go by without dates.
        if version.local in variants and version.release[:2] <= line_of(build.version)
    }
    newest_first = sorted(listed, reverse=True)
    if not is_nightly(build.version):
        return [
            one
            for one in newest_first
            if not one.is_devrelease and not _too_late(dates.get(one.public), build.date)
        ]
    day = _day_of(Version(build.version))
    nightlies = [one for one in newest_first if one.dev and not _too_late(_day_of(one), day)]
    # A day's torchvision is built after that day's torch, on it or on the one before.
    return sorted(nightlies, key=lambda one: (abs(_day_of(one) - day), _day_of(one) < day))


def _day_of(nightly: Version) -> date:
    return date.fromisoformat(str(nightly.dev))


def _too_late(day: date | None, torchs_day: date | None) -> bool:
    return bool(day and torchs_day and day > torchs_day + MARGIN)
