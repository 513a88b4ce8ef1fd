"""Writes a sweep's page, its table and its JSON files."""

import base64
import csv
import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal, TextIO

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from torch_repro.features.triage.earlier_issues import (
    FAILURES,
    SharedSignature,
    SweptFailure,
    SweptFailures,
    signatures,
)
from torch_repro.model.axis import is_nightly, ordered
from torch_repro.model.finding import Commits, EarlierIssue, Finding, FoundCommit
from torch_repro.model.library import build_words
from torch_repro.model.report import lasting_source
from torch_repro.model.subject import (
    Headline,
    headline_of,
    searched_library,
    subject_ranges,
    subject_runs,
)
from torch_repro.sweep.database import Database
from torch_repro.sweep.stored import FINDINGS, Record
from torch_repro.util.files import DATA, replacing, write_text
from torch_repro.util.text import cut_middle, one_line, printable

Action = Literal["probably fixed", "regression", "still failing", ""]

# These keep the page under about 4 kB a report. findings.json has the whole texts.
LONGEST_LINE, LONGEST_SCRIPT = 300, 2000
UNITS = {"own_timing": "s", "own_number": "", "work_time": "s", "peak_memory": "MB"}

PAGE, TABLE = "index.html", "findings.csv"
# How each file starts that a sweep wrote, in any release.
SIGNS = {
    PAGE: rb".{0,1000}<title>torch-repro sweep</title>",
    FINDINGS: rb'\[\s*(?:\]|\{\s*"schema")',
    TABLE: rb"\W*key\W+title\W+url\W+state\W+created\W+verdict\W",
    FAILURES: rb'\{\s*"version":\s*\d+,\s*"failures"',
}
PAGE_PARTS = DATA / "templates/sweep"
CSV_COLUMNS = (
    "key", "title", "url", "state", "created", "status", "action", "last_good", "first_bad",
    "last_bad", "first_without", "group", "detail", "subject", "broken_by", "fixed_by",
    "cause", "patch",
)  # fmt: skip
# A spreadsheet runs a cell that starts with one of these.
FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


@dataclass(frozen=True)
class RowCommit:
    sha: str
    # "#107403", or else the short hash.
    name: str
    title: str
    url: str


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    url: str
    state: str
    created: str
    # The verdict, or else "pending" or "error".
    status: str
    action: Action = ""
    # The failure, or why there is none to show.
    detail: str = ""
    last_good: str = ""
    first_bad: str = ""
    last_bad: str = ""
    first_without: str = ""
    # Each as version and outcome.
    runs: tuple[tuple[str, str], ...] = ()
    workarounds: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    script: str = ""
    # Rows with the same number showed the same failure.
    group: int | None = None
    # Whose versions and commits these are: torch's or a library's. Empty if nothing ran.
    subject: str = ""
    # Only commits that runs have proved.
    broken_by: RowCommit | None = None
    fixed_by: RowCommit | None = None
    # For a complaint about speed or memory: each version with its median, and the unit of those.
    measured: tuple[tuple[str, float], ...] = ()
    unit: str = ""
    cause: str = ""
    patch: str = ""


def row_of(record: Record) -> Row:
    finding = record.finding
    about = (
        _line(record.key),
        _line(record.title),
        record.url if record.url and record.url.startswith(("https://", "http://")) else "",
        record.state,
        str(record.created or ""),
    )
    if record.error or finding is None:
        return Row(*about, "error" if record.error else "pending", detail=_line(record.error or ""))
    library, commits = searched_library(finding), finding.commits
    finding = _in_versions_of_subject(finding)
    told, came, went = headline_of(finding), finding.introduced, finding.gone
    obstacle, witness = finding.obstacle, told.witness
    detail = f"{obstacle.kind}: {obstacle.subject}" if obstacle else witness and witness.summary
    bugs = (f"Bug {at}, {bug.verdict}: {bug.title}" for at, bug in enumerate(finding.bugs, 1))
    local = (f"Local build {run.torch}: {run.outcome}" for run in finding.local_runs)
    measured = [(run.torch, run.measurement) for run in told.runs if run.measurement]
    causes = [f"No bug: {finding.cause}"] if finding.cause else []
    ends = {tuple(dict(one).values()) for one in (came, went) if one}
    changes = (
        f"Behaves differently on {one.after} than on {one.before}"
        for one in finding.changes
        if (one.before, one.after) not in ends
    )
    held = [f"Run on torch {library.torch}"] if library else []
    return Row(
        *about,
        finding.verdict,
        _action(finding, told) if record.state == "open" else "",
        _line(detail or ""),
        last_good=came.last_good if came else "",
        first_bad=came.first_bad if came else "",
        last_bad=went.last_bad if went else "",
        first_without=went.first_without if went else "",
        runs=tuple((run.torch, run.outcome) for run in told.runs),
        workarounds=tuple(_line(one.title) for one in finding.workarounds if one.verified),
        notes=tuple(
            map(
                _line,
                (*held, *causes, *changes, *bugs, *local, *_suspects(commits), *finding.notes),
            )
        ),
        subject=library.name if library else "torch" if finding.runs else "",
        broken_by=_proved(commits.introduced, commits),
        fixed_by=_proved(commits.gone, commits),
        measured=tuple((version, one.median) for version, one in measured),
        cause=finding.cause or "",
        patch=finding.patch.result if finding.patch else "",
        unit=UNITS[measured[-1][1].kind] if measured else "",
        script=cut_middle(printable(finding.script or ""), LONGEST_SCRIPT),
    )


def _in_versions_of_subject(finding: Finding) -> Finding:
    came, went = subject_ranges(finding)
    runs = tuple(run.but(torch=name) for name, run in subject_runs(finding))
    return finding.but(runs=runs, introduced=came, gone=went)


def _proved(commit: FoundCommit | None, commits: Commits) -> RowCommit | None:
    if commit is None or commit.proof != "run":
        return None
    path = f"pull/{commit.pull}" if commit.pull else f"commit/{commit.sha}"
    url = f"https://github.com/{commits.repository}/{path}" if commits.repository else ""
    return RowCommit(commit.sha, _name(commit), _line(commit.title), url)


def _suspects(commits: Commits) -> Iterator[str]:
    for verb, commit in (("broken", commits.introduced), ("fixed", commits.gone)):
        if commit and commit.proof == "suspect":
            yield f"Perhaps {verb} by {_name(commit)} ({commit.title}), which no run has proved"


def _name(commit: FoundCommit) -> str:
    return f"#{commit.pull}" if commit.pull else commit.sha[:7]


def _action(finding: Finding, told: Headline) -> Action:
    if not _newest_was_judged(finding, told):
        return ""
    if finding.verdict == "reproduced" and not told.intended:
        return "regression" if finding.introduced else "still failing"
    return "probably fixed" if finding.verdict == "fixed" else ""


def _newest_was_judged(finding: Finding, told: Headline) -> bool:
    """A broken nightly must not empty the page: the latest release then stands in for it."""
    if told.unjudged and finding.options.versions:
        return False
    return finding.latest_tried and all(is_nightly(run.torch) for run in told.unjudged)


def _line(text: str) -> str:
    return one_line(text, LONGEST_LINE)


def write_outputs(database: Database, folder: Path) -> Counter[str]:
    """Gives the number of reports for each status."""
    rows: dict[str, Row] = {}
    signed: dict[str, set[SharedSignature]] = {}
    failures: list[SweptFailure] = []
    with replacing(folder / FINDINGS) as file:
        # One at a time: the Findings of a large tracker would not fit in memory.
        file.write("[")
        for record in database.records():
            rows[record.key] = row_of(record)
            if record.finding:
                file.write(f"{',' if signed else ''}\n{record.finding.model_dump_json()}")
                signed[record.key] = signatures(record.finding)
                failures += filter(None, [swept_failure(record)])
        file.write("\n]\n")
    write_text(folder / FAILURES, SweptFailures(failures=tuple(failures)).model_dump_json() + "\n")
    for number, keys in enumerate(groups(signed), start=1):
        rows |= {key: replace(rows[key], group=number) for key in keys}
    with replacing(folder / TABLE) as file:
        write_table(list(rows.values()), file)
    write_text(folder / PAGE, page(list(rows.values())))
    return Counter(row.status for row in rows.values())


def swept_failure(record: Record) -> SweptFailure | None:
    """Returns None if the report showed no failure that can be compared."""
    if not (record.finding and (signed := signatures(record.finding))):
        return None
    about = record.model_dump(include={"key", "title", "url", "state"})
    return SweptFailure(
        issue=EarlierIssue(**about, verdict=record.finding.verdict),
        source=lasting_source(record.finding.source),
        created=record.created,
        body=record.body,
        signatures=tuple(sorted(signed)),
    )


def write_table(rows: Sequence[Row], file: TextIO) -> None:
    # All quoted, for spreadsheets that split at semicolons too.
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow("verdict" if name == "status" else name for name in CSV_COLUMNS)
    for row in rows:
        values = (getattr(row, name) for name in CSV_COLUMNS)
        cells = (one.sha if isinstance(one, RowCommit) else str(one or "") for one in values)
        writer.writerow(f"'{cell}" if cell.startswith(FORMULA_SIGNS) else cell for cell in cells)


def page(rows: Sequence[Row]) -> str:
    script, style = ((PAGE_PARTS / name).read_text("utf-8") for name in ("page.js", "page.css"))
    environment = Environment(
        loader=FileSystemLoader(PAGE_PARTS), autoescape=True, undefined=StrictUndefined
    )
    # The grid has the columns of one subject, and a sweep that is under way may hold two.
    subjects = Counter(row.subject for row in rows if row.subject)
    subject = max(subjects, key=subjects.__getitem__, default="torch")
    runs = {(row.subject, version) for row in rows for version, _ in row.runs}
    data = {
        "subject": subject,
        "versions": ordered({version for own, version in runs if own in (subject, "")}),
        # How to call the builds that their version does not describe, and those of another subject.
        "names": {
            f"{own} {version}": words
            for own, version in sorted(runs)
            if own and (words := build_words(own, version).removeprefix(f"{subject} ")) != version
        },
        "rows": [{name: value for name, value in asdict(row).items() if value} for row in rows],
    }
    template = environment.get_template("page.html.j2")
    return template.render(data=data, script=script, style=style, hash_of=_hash_of)


def _hash_of(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def groups(signed: Mapping[str, Collection[SharedSignature]]) -> list[list[str]]:
    """Groups the keys that share a signature, directly or through others, largest first."""
    holders: dict[SharedSignature, list[str]] = {}
    for key, own in signed.items():
        for signature in own:
            holders.setdefault(signature, []).append(key)
    order = {key: at for at, key in enumerate(signed)}
    found, placed = [], set()
    for key in signed:
        members, todo = [], [key]
        while todo:
            if (member := todo.pop()) not in placed:
                placed.add(member)
                members.append(member)
                todo += [other for one in signed[member] for other in holders.pop(one, ())]
        if len(members) > 1:
            found.append(sorted(members, key=order.__getitem__))
    return sorted(found, key=len, reverse=True)
