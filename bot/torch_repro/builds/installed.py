"""Reads which distributions lie in folders of packages."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version


def installed_versions(sites: Sequence[Path]) -> dict[str, str]:
    """`sites` are in import order, so the first that has a distribution decides."""
    found: dict[str, str] = {}
    for about in (about for site in sites for about in site.glob("*.dist-info")):
        name, _, version = about.stem.rpartition("-")
        with suppress(InvalidVersion):
            found.setdefault(canonicalize_name(name), Version(version).public)
    return found
