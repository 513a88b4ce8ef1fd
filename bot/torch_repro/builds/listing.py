"""Reads package indexes in bounded time, and joins them into one list of torch's builds."""

import platform
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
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

from torch_repro.model.axis import CANDIDATE, is_nightly, line_heads, line_of, ordered
from torch_repro.model.config import PYPI, Indexes
from torch_repro.util.cancellation import Cancellation
from torch_repro.util.errors import ReproError
from torch_repro.util.files import environment_data
from torch_repro.util.host import mirror_only
from torch_repro.util.values import digest

# To connect, and between two bytes. An index that is down must cost seconds.
TIMEOUT_SECONDS = (4, 15)
# For a whole page with its repeats. The largest have a few megabytes.
PAGE_SECONDS = 20
# Before each repeat. urllib3's own repeats would not cover a page that breaks off half way.
PAUSES = (0.5, 1.5)
UNREACHABLE = "unreachable"
# PyTorch's indexes answer 403 for what they do not have. From PyPI's mirror, that is a refusal.
MISSING, MISSING_ON_PYPI = (403, 404), (404,)

# An index's URL and the variant that it serves.
Source = tuple[str, str]

# The oldest Python that the harness runs on.
OLDEST_PYTHON = Version("3.7")
# Older lines are seldom searched, and would pull the choice towards old Pythons.
COUNTED_SINCE = (2, 0)


class UnreachableError(Exception):
    """An index gave no page. The reason follows the word "index" in a public comment."""

    def __init__(self, reason: str = UNREACHABLE, *, is_transient: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.is_transient = reason, is_transient


def fetch_page(
    url: str, missing: tuple[int, ...], cancellation: Cancellation
) -> requests.Response | None:
    """Returns None if the index answers with one of the statuses in `missing`."""
    page: Future[requests.Response | None] = Future()
    ended = threading.Event()

    def fetch() -> None:
        try:
            page.set_result(_get_with_retries(url, missing))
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


def _get_with_retries(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    for pause in PAUSES:
        try:
            return _get(url, missing)
        except UnreachableError as error:
            if not error.is_transient:
                raise
        time.sleep(pause)
    return _get(url, missing)


def _get(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    try:
        headers = {"Accept": ACCEPT_JSON_PREFERRED}
        response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        raise UnreachableError("gave no trusted TLS connection", is_transient=True) from error
    except (requests.RequestException, ValueError) as error:
        # That is how urllib3 reports that no connection was ever made.
        if isinstance(error, ValueError) or any(isinstance(a, MaxRetryError) for a in error.args):
            raise UnreachableError from error
        raise UnreachableError("broke off its answer", is_transient=True) from error
    status = response.status_code
    if status in missing:
        return None
    if not response.ok:
        words = str(status)
        with suppress(ValueError):
            words += f" {HTTPStatus(status).phrase}"
        is_transient = status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
        raise UnreachableError(f"answered {words}", is_transient=is_transient)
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
    # It changes when the wheels are replaced.
    revision: str = field(default="", compare=False, repr=False)

    @property
    def requirement(self) -> str:
        version = self.version.partition(CANDIDATE)[0]
        return f"torch=={version}" + ("" if self.variant == PYPI else f"+{self.variant}")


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
    """Yields each wheel of a release or a nightly for this machine, with version and tags."""
    for file in files:
        try:
            _, version, _, tags = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            continue
        fitting = {tag for tag in tags if tag.platform in _platforms()}
        if fitting and _is_release_or_nightly(version) and not file.is_yanked:
            yield version, fitting, file


def list_builds(index: str, variant: str, cancellation: Cancellation) -> list[TorchWheels]:
    """Lists the releases and nightlies that have a wheel for this machine."""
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
            # Where the index tells neither, the wheels may be new at any moment.
            revision=digest([one.digests or one.upload_time or time.time() for _, one in files]),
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
    *,
    with_candidate: bool = False,
) -> Listing:
    """Lists one build per version. `choose` picks among its variants, with PyPI's last."""

    def sources(template: str | None) -> list[Source]:
        if template is None or mirror_only():
            return []
        return [(template.replace("{variant}", variant), variant) for variant in variants]

    pypi = indexes.pypi, PYPI
    kinds = {
        "releases": sources(indexes.releases),
        "nightly": sources(indexes.nightlies),
        "PyPI": [pypi],
        CANDIDATE: sources(candidates_index(indexes.releases) if with_candidate else None),
    }
    pages, reasons = _read([one for some in kinds.values() for one in some], cancellation)
    why = {kind: reasons[one] for kind, some in kinds.items() for one in some if one in reasons}

    candidates = [build for one in kinds[CANDIDATE] for build in pages.pop(one, ())]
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
        untested.append(f"nightly: {_why_no_nightlies(indexes, why.get('nightly'))}")
    if current := _current(candidates, offered):
        build = choose(current)
        name = f"{build.version}{CANDIDATE}+{build.revision[:7]}"
        offered[name] = [replace(build, version=name, date=None if undated else build.date)]
    builds = {name: choose(offered[name]) for name in ordered(offered)}
    return Listing(builds, tuple(untested), tuple(f"{kind}: index {why[kind]}" for kind in why))


def candidates_index(releases: str | None) -> str | None:
    """PyTorch keeps it in the folder `test` of its index of releases."""
    return releases and releases.replace("{variant}", "test/{variant}")


def _current(candidates: Sequence[TorchWheels], listed: Iterable[str]) -> list[TorchWheels]:
    """The variants of the newest, unless that has been released. Old ones stay on the index."""
    newest = ordered(one.version for one in candidates if not is_nightly(one.version))[-1:]
    released = [one for one in listed if not is_nightly(one)]
    is_ahead = newest and all(Version(one) < Version(newest[0]) for one in released)
    return [one for one in candidates if is_ahead and one.version in newest]


def _read(
    sources: Sequence[Source], cancellation: Cancellation | None
) -> tuple[dict[Source, list[TorchWheels]], dict[Source, str]]:
    """Returns the builds of each index that answered, and the reason for each that did not."""
    pages, reasons, reading = {}, {}, Cancellation()
    with (
        (cancellation or Cancellation()).stopping(reading.cancel),
        ThreadPoolExecutor(len(sources)) as pool,
    ):
        try:
            started = [pool.submit(list_builds, *one, reading) for one in sources]
            for source, page in zip(sources, started, strict=True):
                try:
                    pages[source] = page.result()
                except UnreachableError as error:
                    reasons[source] = error.reason
        finally:
            # After an interrupt, the pool would wait for every page.
            reading.cancel()
    return pages, reasons


def _why_no_nightlies(indexes: Indexes, reason: str | None) -> str:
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
        if Version(python) >= OLDEST_PYTHON
        and not (compiles and line_of(build.version) < line_of(_compile_since().get(python, "0")))
    }


def python_preference(builds: Iterable[TorchWheels], wanted: str | None) -> list[str]:
    """Puts the wanted Python first, then those that most lines share, so bisections keep one.

    It does not depend on the script, so that reports share their layers.
    """
    builds = list(builds)
    heads = line_heads(build.version for build in builds)
    releases = [
        one for one in builds if one.version in heads and line_of(one.version) >= COUNTED_SINCE
    ]
    shared_by = Counter(
        python for build in releases for python in usable_pythons(build, compiles=True)
    )
    return sorted(
        {python for build in builds for python in build.pythons},
        key=lambda python: (python == wanted, shared_by[python], Version(python)),
        reverse=True,
    )
