"""The items of a sweep: read from a folder or a JSON file, fetched, filtered and sharded."""

import hashlib
import math
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torch_repro.features.triage.earlier_issues import FAILURES
from torch_repro.github.backlog import Filters
from torch_repro.github.payloads import SavedIssue, parse_issue
from torch_repro.github.sources import issue_texts, only_issue, report_in
from torch_repro.model.report import Report, lasting_source, parse_reference
from torch_repro.sweep.stored import FINDINGS, State
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text
from torch_repro.util.text import without_credentials
from torch_repro.util.values import digest

SUFFIXES = (".md", ".txt", ".py", ".ipynb", ".json")
WEB_ADDRESS = re.compile(r"https?://\S+")


@dataclass(frozen=True)
class Item:
    """One report of a source."""

    # The same in every sweep of that source: `owner/repo#7`, `#7` or a file's name.
    key: str
    # In place of a report, why it cannot be read.
    report: Report | str
    url: str | None = None
    state: State = "open"
    labels: tuple[str, ...] = ()
    # The time was up before its file was opened.
    is_unread: bool = False

    @property
    def identity(self) -> dict[str, object]:
        """Returns the fields of its record that tell it from another report of that name."""
        assert isinstance(self.report, Report)
        report = self.report
        return {
            "title": report.title,
            "created": report.created,
            "origin": digest(lasting_source(report.source)),
        }

    def passes(self, filters: Filters) -> bool:
        if isinstance(self.report, str):
            # It is shown as unreadable, and not left out in silence.
            return True
        has_labels = {*map(str.casefold, filters.labels)} <= {*map(str.casefold, self.labels)}
        has_state = filters.state in ("all", self.state)
        return has_labels and has_state and filters.spans(self.report.created)


def read_items(source: Path, out: Path, deadline: float = math.inf) -> list[Item]:
    """Of two lines for one issue, the later counts. No file is opened after the deadline."""
    if source.is_file() and source.suffix.lower() in SUFFIXES[:-1]:
        raise BadInputError(f"{source} is one report: use `run`, or sweep its folder")
    items = _of_folder(source, out, deadline) if source.is_dir() else _of_lines(source)
    by_key = {item.key: item for item in items}
    if by_key and all(isinstance(one.report, str) and not one.is_unread for one in by_key.values()):
        raise BadInputError(f"no report can be read: {next(iter(by_key.values())).report}")
    return list(by_key.values())


def _of_lines(path: Path) -> Iterator[Item]:
    for place, line in issue_texts(path):
        where = f"{path}, {place}"
        try:
            issue = parse_issue(line, where)
        except BadInputError as error:
            yield Item(place, str(error))
            continue
        if issue.pull_request is not None:
            continue
        if reference := parse_reference(issue.html_url or ""):
            yield _item(str(reference), issue, str(reference))
        elif issue.number is not None:
            yield _item(f"#{issue.number}", issue, f"{path}#{issue.number}")
        else:
            yield _item(place, issue, where)


def is_swept(path: Path, folder: Path, out: Path) -> bool:
    """Tells whether a sweep of the folder takes a file at this path for a report."""
    if path.suffix.lower() not in SUFFIXES or not path.is_relative_to(folder):
        return False
    hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
    # The sweep's own files are no reports. A folder of its own holds nothing else.
    own = (
        [out / FINDINGS, out / FAILURES]
        if folder.resolve().is_relative_to(out.resolve())
        else [out]
    )
    return not hidden and not any(path.resolve().is_relative_to(one.resolve()) for one in own)


def _of_folder(folder: Path, out: Path, deadline: float) -> Iterator[Item]:
    for path in sorted(folder.rglob("*")):
        if is_swept(path, folder, out) and path.is_file():
            key = _as_text(path.relative_to(folder))
            is_late = time.monotonic() >= deadline
            yield Item(key, "it was not read", is_unread=True) if is_late else _of_file(key, path)


def _of_file(key: str, path: Path) -> Item:
    source = _as_text(path)
    try:
        text = read_text(str(path))
        if path.suffix.lower() == ".json":
            return _item(key, only_issue(text, source), source)
        return Item(key, report_in(text, source))
    except BadInputError as error:
        return Item(key, _as_text(error))


def _item(key: str, issue: SavedIssue, source: str) -> Item:
    url = without_credentials(issue.html_url or "")
    closed = (issue.state or "").lower() == "closed"
    labels = tuple(label if isinstance(label, str) else label.name for label in issue.labels or ())
    return Item(
        key,
        issue.report(source),
        url if WEB_ADDRESS.fullmatch(url) else None,
        "closed" if closed else "open",
        labels,
    )


def _as_text(name: object) -> str:
    """A file's name need not be UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise BadInputError(f"--shard: {text!r} is not i/n with i from 1 to n, such as 2/4")
        return cls(int(found[1]), int(found[2]))

    def holds(self, key: str) -> bool:
        """Decides by the key alone, so a report stays in its shard while others come and go."""
        number = int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest())
        return number % self.count == self.index - 1
