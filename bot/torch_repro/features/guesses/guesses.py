"""Guesses the releases in which a failure came and went. A guess only orders the runs."""

import ast
import re
import threading
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from functools import partial
from itertools import pairwise

import requests
from remotezip import RemoteZip, RemoteZipError

from torch_repro.builds.listing import TorchWheels
from torch_repro.features.stage import Stage
from torch_repro.model.attempt import Frame, Raised, Thrown
from torch_repro.model.axis import TORCH, TORCH_REPOSITORY
from torch_repro.model.case import Case, Guesses, History
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.model.subject import searched_library
from torch_repro.reading.named_fixes import named_fixes
from torch_repro.search.first_builds import in_range
from torch_repro.source.messages import phrases_of
from torch_repro.source.syntax import parse

# The text of an error is seldom further from its `raise` than this.
INNER_FRAMES = 3
# The start of a message names the failure. The rest is advice, which is often reworded.
LEADING_PHRASES = 3
# Between two parts of one string.
LINE_JOIN = re.compile(r"""["']\s*\n\s*f?["']""")
# PyTorch's issues and pull requests share one counter.
NUMBERS_A_DAY = 80
FROM_BRANCH_TO_RELEASE = timedelta(weeks=6)

# By release, oldest first: the text of each file.
Sources = Mapping[str, Mapping[str, str]]

# All of it serves only a guess, so a slow server is not waited for.
SECONDS = 8
# More than any Python file of torch.
LARGEST_FILE = 20 * 2**20


def first_releases(builds: Sequence[str]) -> list[str]:
    """Lists the first release of each line. Nearly every change first appears in one."""
    releases = [build for build in map(TORCH.build, builds) if not build.is_nightly]
    return TORCH.ordered({build.line: build.name for build in reversed(releases)}.values())


def files_to_read(thrown: Thrown) -> set[str]:
    return {_path(frame) for frame in _inner_frames(thrown.chain[-1])}


def from_sources(sources: Sources, thrown: Thrown, failing: str) -> Guesses:
    """Guesses where the error's text enters or leaves, or else where its function changes."""
    raised, releases = thrown.chain[-1], list(sources)
    own = [at for at, one in enumerate(releases) if TORCH.build(one) <= TORCH.build(failing)]
    if not (own and (frames := _inner_frames(raised))):
        return Guesses()
    texts = {one: LINE_JOIN.sub("", "\n".join(files.values())) for one, files in sources.items()}
    held = [one for one in phrases_of(raised.message) if one in texts[releases[own[-1]]]]
    leading = held[:LEADING_PHRASES]

    def change(outward: Sequence[str]) -> tuple[str, str] | None:
        for near, far in pairwise(outward):
            # A few words can stay behind in another message.
            if sum(phrase in texts[far] for phrase in leading) < len(leading) / 2:
                return near, far
        return _only_change(outward, lambda one: _function(sources[one], frames[-1]))

    came, went = change(releases[own[-1] :: -1]), change(releases[own[-1] :])
    return Guesses(came[0] if came else None, went[1] if went else None)


def from_range(builds: Sequence[str], is_affected: Callable[[str], bool]) -> Guesses:
    """Guesses from the versions that a catalogue entry names."""
    releases = [one for one in builds if not TORCH.build(one).is_nightly]
    steps = {is_affected(b): b for a, b in pairwise(releases) if is_affected(a) != is_affected(b)}
    return Guesses(steps.get(True), steps.get(False))


def from_thread(report: Report, dates: Mapping[str, date | None]) -> Guesses:
    """Guesses the first line that branched off after the fix that a reply names."""
    pulls = named_fixes(report, TORCH_REPOSITORY)
    if not (pulls and report.created):
        return Guesses()
    issue = re.search(r"(?:#|/issues/)([0-9]{1,9})$", report.source)
    later = min(max(0, pulls[0] - int(issue[1])), 10**5) if issue else 0
    day = report.created + timedelta(days=later // NUMBERS_A_DAY) + FROM_BRANCH_TO_RELEASE
    after = (one for one in first_releases(list(dates)) if (dates[one] or date.min) >= day)
    return Guesses(went=next(after, None))


def _inner_frames(raised: Raised) -> list[Frame]:
    return [frame for frame in raised.frames if _path(frame).startswith("torch/")][-INNER_FRAMES:]


def _path(frame: Frame) -> str:
    return frame.file.partition("/site-packages/")[2]


def _only_change(outward: Sequence[str], state: Callable[[str], object]) -> tuple[str, str] | None:
    """A function that changes in many releases says nothing about any of them."""
    changes = []
    for (a, before), (b, after) in pairwise((one, state(one)) for one in outward):
        changes += [(a, b)] if before != after else []
        if changes[1:]:
            return None
    return next(iter(changes), None)


def _function(files: Mapping[str, str], frame: Frame) -> list[str]:
    """Returns the statements of the functions of that name, without their docstrings."""
    tree = parse(files.get(_path(frame), ""))
    return [
        ast.dump(statement)
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.FunctionDef) and node.name == frame.name
        for statement in node.body[bool(ast.get_docstring(node)) :]
    ]


class Guesser:
    def __init__(
        self,
        case: Case,
        report: Report,
        stages: Sequence[Stage],
        builds: Mapping[str, TorchWheels],
    ) -> None:
        self._case, self._report, self._stages, self._builds = case, report, stages, builds
        self._reader: threading.Thread | None = None
        self._chosen: Guesses | None = None
        self._from_catalogue = self._from_wheels = Guesses()

    def note(self, finding: Finding, history: History) -> None:
        """Starts to guess when the failure is first seen."""
        case = self._case
        failing = [run.torch for run in finding.runs if run.outcome == "same_failure"]
        if self._reader or not (failing and case.options.bisect) or searched_library(finding):
            return
        # The guesses of one bug would only mislead the search for another.
        if finding.bugs:
            return
        for is_affected in filter(None, (stage.known_range(finding) for stage in self._stages)):
            self._from_catalogue = from_range(in_range(case), is_affected)
        seen = (
            attempt.observation
            for probe, attempt in history.items()
            if probe.version == failing[-1] and probe.mode == "as_written"
            if case.reading.candidates[probe.candidate].script == finding.script
        )
        thrown = next((one.uncaught for one in seen if one and one.uncaught), None)
        self._reader = threading.Thread(target=self._read, args=(thrown, failing[-1]), daemon=True)
        self._reader.start()

    def chosen(self) -> Guesses:
        """Fixes one guess for each boundary, so that it costs two runs at most."""
        if self._reader and self._chosen is None:
            self._reader.join(SECONDS)
            thread = from_thread(self._report, self._case.builds)
            ranked = (self._from_catalogue, self._from_wheels, thread)
            self._chosen = Guesses(
                came=next((one.came for one in ranked if one.came), None),
                went=next((one.went for one in ranked if one.went), None),
            )
        return self._chosen or Guesses()

    def _read(self, thrown: Thrown | None, failing: str) -> None:
        if not (thrown and (paths := files_to_read(thrown))):
            return
        releases = first_releases(in_range(self._case))
        # PyPI is known to serve ranges.
        urls = [(self._builds[one].fallback or self._builds[one]).url or "" for one in releases]
        with ThreadPoolExecutor(max(len(urls), 1)) as pool:
            read = zip(releases, pool.map(partial(read_files, paths=paths), urls), strict=True)
            sources = {release: files for release, files in read if files is not None}
        self._from_wheels = from_sources(sources, thrown, failing)


def read_files(url: str, paths: Collection[str]) -> dict[str, str] | None:
    """Reads those files from a wheel. Returns None if the server serves no ranges in time."""
    try:
        with (
            requests.Session() as session,
            RemoteZip(url, session=session, timeout=SECONDS) as wheel,
        ):
            found = (one for one in wheel.infolist() if one.filename in paths)
            small = [one for one in found if one.file_size < LARGEST_FILE]
            return {one.filename: wheel.read(one).decode(errors="replace") for one in small}
    except (RemoteZipError, OSError, ValueError, zipfile.BadZipFile, zlib.error):
        return None
