"""Reads the pages of a package index in bounded time, and the torch builds that it offers."""

import platform
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import cache
from http import HTTPStatus

import requests
from packaging.tags import Tag, platform_tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import (
    ACCEPT_JSON_PREFERRED,
    DistributionPackage,
    ProjectPage,
    RepositoryPage,
    UnsupportedContentTypeError,
    UnsupportedRepoVersionError,
)
from urllib3.exceptions import MaxRetryError

from torch_repro.model.config import PYPI
from torch_repro.util.cancellation import Cancellation

# To connect, and between two bytes. An index that is down must cost seconds.
TIMEOUT_SECONDS = (4, 15)
# For a whole page with its repeats. The largest have a few megabytes.
PAGE_SECONDS = 20
# Before each repeat. urllib3's own repeats would not cover a page that breaks off half way.
PAUSES = (0.5, 1.5)
UNREACHABLE = "unreachable"
# PyTorch's indexes answer 403 for what they do not have. From PyPI's mirror, that is a refusal.
MISSING, MISSING_ON_PYPI = (403, 404), (404,)


class UnreachableError(Exception):
    """An index gave no page. The reason follows the word "index" in a public comment."""

    def __init__(self, reason: str = UNREACHABLE, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.may_pass = reason, may_pass


def fetch_page(
    url: str, missing: tuple[int, ...], cancellation: Cancellation
) -> requests.Response | None:
    """None if the index answers with one of the statuses `missing`."""
    page: Future[requests.Response | None] = Future()
    ended = threading.Event()

    def fetch() -> None:
        try:
            page.set_result(_with_repeats(url, missing))
        except Exception as error:
            page.set_exception(error)
        ended.set()

    # A read cannot be interrupted, so a thread that is fed byte by byte is left behind.
    threading.Thread(target=fetch, daemon=True).start()
    with cancellation.stopping(ended.set):
        ended.wait(PAGE_SECONDS)
    if not page.done():
        raise UnreachableError(f"sent no whole page in {PAGE_SECONDS:g} s")
    return page.result()


def _with_repeats(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    for pause in PAUSES:
        try:
            return _get(url, missing)
        except UnreachableError as error:
            if not error.may_pass:
                raise
        time.sleep(pause)
    return _get(url, missing)


def _get(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    try:
        headers = {"Accept": ACCEPT_JSON_PREFERRED}
        response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        raise UnreachableError("gave no trusted TLS connection", may_pass=True) from error
    except (requests.RequestException, ValueError) as error:
        # That is how urllib3 reports that no connection was ever made.
        if isinstance(error, ValueError) or any(isinstance(a, MaxRetryError) for a in error.args):
            raise UnreachableError from error
        raise UnreachableError("broke off its answer", may_pass=True) from error
    status = response.status_code
    if status in missing:
        return None
    if not response.ok:
        words = str(status)
        with suppress(ValueError):
            words += f" {HTTPStatus(status).phrase}"
        may_pass = status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
        raise UnreachableError(f"answered {words}", may_pass=may_pass)
    return response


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
