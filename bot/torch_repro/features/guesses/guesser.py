"""Gathers the guesses for one report's boundaries, while its first builds still run."""

import threading
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import requests
from remotezip import RemoteZip, RemoteZipError

from torch_repro.builds.indexes import TorchWheels
from torch_repro.features.guesses import guesses
from torch_repro.features.stage import Stage
from torch_repro.model.attempt import Thrown
from torch_repro.model.case import Case, Guesses, History
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.model.subject import searched_library
from torch_repro.search.first_builds import in_range

# All of it serves only a guess, so a slow server is not waited for.
SECONDS = 8
# More than any Python file of torch.
LARGEST_FILE = 20 * 2**20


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
        # The guesses of one bug would only mislead the search for another.
        if (
            self._reader
            or not (failing and case.options.bisect)
            or searched_library(finding)
            or finding.bugs
        ):
            return
        for is_affected in filter(None, (stage.known_range(finding) for stage in self._stages)):
            self._from_catalogue = guesses.from_range(in_range(case), is_affected)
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
        """One guess for each boundary, which never changes, so it costs two runs at most."""
        if self._reader and self._chosen is None:
            self._reader.join(SECONDS)
            thread = guesses.from_thread(self._report, self._case.builds)
            ranked = (self._from_catalogue, self._from_wheels, thread)
            self._chosen = Guesses(
                came=next((one.came for one in ranked if one.came), None),
                went=next((one.went for one in ranked if one.went), None),
            )
        return self._chosen or Guesses()

    def _read(self, thrown: Thrown | None, failing: str) -> None:
        if not (thrown and (paths := guesses.files_to_read(thrown))):
            return
        releases = guesses.first_releases(in_range(self._case))
        # PyPI is known to serve ranges.
        urls = [(self._builds[one].fallback or self._builds[one]).url or "" for one in releases]
        with ThreadPoolExecutor(max(len(urls), 1)) as pool:
            read = zip(releases, pool.map(partial(read_files, paths=paths), urls), strict=True)
            sources = {release: files for release, files in read if files is not None}
        self._from_wheels = guesses.from_sources(sources, thrown, failing)


def read_files(url: str, paths: Collection[str]) -> dict[str, str] | None:
    """Those of the files that the wheel has. None if the server does not serve ranges in time."""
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
