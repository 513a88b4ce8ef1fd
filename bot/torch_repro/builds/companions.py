"""Chooses the torchvision and torchaudio that were built for a build of torch. Pure.

Their metadata cannot: the newer ones accept any later torch, or name none.
"""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta

from packaging.version import Version
from pypi_simple import DistributionPackage

from torch_repro.builds.indexes import PYPI, TorchWheels, date_of, host_wheels
from torch_repro.versions import is_nightly, line_of

# A companion can follow its torch by a few days.
MARGIN = timedelta(days=7)


def release_dates(on_pypi: Iterable[DistributionPackage]) -> dict[str, date | None]:
    uploads: dict[Version, list[datetime]] = {}
    for version, _, file in host_wheels(on_pypi):
        uploads.setdefault(version, []).extend(filter(None, [file.upload_time]))
    return {version.public: date_of(version, times) for version, times in uploads.items()}


def companion_versions(
    build: TorchWheels, own_page: Iterable[DistributionPackage], dates: Mapping[str, date | None]
) -> list[Version]:
    """Those of the build's own index that may go with it, the likeliest first."""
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
