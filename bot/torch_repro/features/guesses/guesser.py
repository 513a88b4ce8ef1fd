"""Gathers the guesses for one report's boundaries, while its first builds still run."""

import io
import threading
import time
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http import HTTPStatus
from typing import Any

import requests

from torch_repro.builds.indexes import TorchWheels
from torch_repro.features.guesses import guesses
from torch_repro.features.workarounds.catalogue import Entry
from torch_repro.features.workarounds.matching import matches
from torch_repro.model.attempt import Thrown
from torch_repro.model.case import Case, Guesses, History
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.search.first_builds import in_range

# All of it serves only a guess, so a slow server is not waited for.
SECONDS = 8
# Few requests matter more than few bytes.
BLOCK = 2**18
# Ten times the directory of a torch wheel, and more than any of its Python files.
LARGEST_READ = 20 * 2**20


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


def read_files(url: str, paths: Collection[str]) -> dict[str, str] | None:
    """Those of the files that the wheel has. None if the server does not serve ranges in time."""
    try:
        with (
            requests.Session() as session,
            zipfile.ZipFile(io.BufferedReader(_RemoteFile(session, url), BLOCK)) as wheel,
        ):
            found = (one for one in wheel.infolist() if one.filename in paths)
            small = [one for one in found if one.file_size < LARGEST_READ]
            return {one.filename: wheel.read(one).decode(errors="replace") for one in small}
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error):
        return None


class _RemoteFile(io.RawIOBase):
    def __init__(self, session: requests.Session, url: str) -> None:
        self._session, self._url, self._at = session, url, 0
        self._deadline = time.monotonic() + SECONDS
        self._tail, self._size = self._get(f"-{BLOCK}")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        start, tail_start = self._at, self._size - len(self._tail)
        if start >= tail_start:
            data = self._tail[start - tail_start :][: len(buffer)]
        else:
            end = min(start + min(len(buffer), LARGEST_READ), tail_start)
            data = self._get(f"{start}-{end - 1}")[0][: len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def _get(self, span: str) -> tuple[bytes, int]:
        """The bytes, and the size of the whole file."""
        # A time-out of zero or less raises ValueError.
        left, headers = self._deadline - time.monotonic(), {"Range": f"bytes={span}"}
        with self._session.get(self._url, headers=headers, stream=True, timeout=left) as answer:
            if answer.status_code != HTTPStatus.PARTIAL_CONTENT:
                raise OSError("the server does not serve ranges")
            return answer.content, int(answer.headers.get("Content-Range", "").rpartition("/")[2])
