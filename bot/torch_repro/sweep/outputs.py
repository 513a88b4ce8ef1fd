"""Writes a sweep's results: index.html, findings.json, findings.csv and failures.json."""

import base64
import csv
import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TextIO

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from torch_repro.features.triage.earlier_issues import (
    FAILURES,
    SharedSignature,
    SweptFailure,
    SweptFailures,
    signatures,
)
from torch_repro.model.axis import ordered
from torch_repro.model.finding import EarlierIssue
from torch_repro.model.library import build_words
from torch_repro.model.report import lasting_source
from torch_repro.sweep.database import Database
from torch_repro.sweep.model import Record
from torch_repro.sweep.rows import Row, RowCommit, row_of
from torch_repro.util.files import DATA, replacing, write_text

PAGE, FINDINGS, TABLE = "index.html", "findings.json", "findings.csv"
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
)  # fmt: skip
# A spreadsheet runs a cell that starts with one of these.
FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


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
    with replacing(folder / PAGE) as file:
        file.write(page(list(rows.values())))
    return Counter(row.status for row in rows.values())


def swept_failure(record: Record) -> SweptFailure | None:
    """None if it showed no failure that can be compared."""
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
    """Keys that share a signature, directly or through others. The largest group comes first."""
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
