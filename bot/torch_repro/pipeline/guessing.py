"""Gathers the guesses for one report's boundaries, while its first builds still run."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from torch_repro.builds.indexes import TorchWheels
from torch_repro.builds.wheel_files import SECONDS, read_files
from torch_repro.catalogue.matching import matches
from torch_repro.catalogue.model import Entry
from torch_repro.finding import Finding
from torch_repro.inquiry import guesses
from torch_repro.inquiry.first_builds import in_range
from torch_repro.inquiry.model import Case, Guesses, History
from torch_repro.report import Report
from torch_repro.sandbox.model import Thrown


class Guesser:
    def __init__(
        self,
        case: Case,
        report: Report,
        catalogue: Sequence[Entry],
        builds: Mapping[str, TorchWheels],
    ) -> None:
        self._case, self._report, self._catalogue, self._builds = case, report, catalogue, builds
        self._reader: threading.Thread | None = None
        self._chosen: Guesses | None = None
        self._from_catalogue = self._from_wheels = Guesses()

    def note(self, finding: Finding, history: History) -> None:
        """Starts to guess when the failure is first seen."""
        case = self._case
        failing = [run.torch for run in finding.runs if run.outcome == "same_failure"]
        # The guesses of one bug would only mislead the search for another.
        if self._reader or not (failing and case.options.bisect) or case.subject or finding.bugs:
            return
        for match in matches(self._catalogue, finding)[:1]:
            self._from_catalogue = guesses.from_range(in_range(case), match.entry.affects)
        seen = (
            attempt.observation
            for probe, attempt in history.items()
            if probe.version == failing[-1] and probe.mode == "as_written"
            if case.reading.candidates[probe.candidate].script == finding.script
        )
        thrown = next((one.uncaught for one in seen if one and one.uncaught), None)
        self._reader = threading.Thread(target=self._read, args=(thrown, failing[-1]), daemon=True)
        self._reader.start()

    def case(self) -> Case:
        """With one guess for each boundary, which never changes, so it costs two runs at most."""
        if self._reader and self._chosen is None:
            self._reader.join(SECONDS)
            thread = guesses.from_thread(self._report, self._case.builds)
            ranked = (self._from_catalogue, self._from_wheels, thread)
            self._chosen = Guesses(
                came=next((one.came for one in ranked if one.came), None),
                went=next((one.went for one in ranked if one.went), None),
            )
        return replace(self._case, guesses=self._chosen or Guesses())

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
