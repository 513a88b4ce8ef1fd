"""Loads the Report that a SOURCE names: a file, standard input or an issue on GitHub."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from torch_repro.errors import BadInputError
from torch_repro.files import read_text
from torch_repro.finding import Finding
from torch_repro.github.issue_reports import SavedIssue, parse_issue
from torch_repro.github.references import parse_reference
from torch_repro.reading.case_file import case_report
from torch_repro.reading.text.gist_links import gist_ids
from torch_repro.report import Report
from torch_repro.validation import first_problem

ONE_OF_MANY = re.compile(r"(?P<file>.+)(?:#(?P<number>[0-9]{1,10})|, line (?P<line>[0-9]+))", re.S)
CASE_SUFFIXES = (".yml", ".yaml")


def load_report(source: str) -> Report:
    if not Path(source).exists():
        if (named := ONE_OF_MANY.fullmatch(source)) and Path(named["file"]).is_file():
            return with_gists(_one_of_many(named).report(source))
        if parse_reference(source):
            from torch_repro.github.issues import fetch_report

            return with_gists(fetch_report(source))
    return with_gists(report_in(read_text(source), source))


def report_in(text: str, source: str) -> Report:
    suffix = Path(source).suffix.lower()
    if suffix == ".json":
        return issue_report(text, source)
    if suffix in CASE_SUFFIXES:
        return case_report(text, source)
    return Report(body=text, source=source, is_script=suffix == ".py")


def with_gists(report: Report) -> Report:
    if report.attachments or report.is_case or not gist_ids(report):
        return report
    # Late, since PyGithub takes longer to import than a sandbox takes to start.
    from torch_repro.github import gists

    return gists.with_gists(report)


def issue_report(text: str, source: str) -> Report:
    return parse_issue(text, source).report(source)


def json_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if content := line.removeprefix(codecs.BOM_UTF8).strip():
                    yield number, content
    except OSError as error:
        raise BadInputError(f"cannot read {path}: {error.strerror}") from error


def _one_of_many(named: re.Match[str]) -> SavedIssue:
    path, found = Path(named["file"]), None
    for at, line in json_lines(path):
        with suppress(BadInputError):
            issue = parse_issue(line, str(path))
            if str(at) == named["line"] or issue.number == int(named["number"] or -1):
                found = issue
    if found is None:
        which = (
            f"on line {named['line']}" if named["line"] else f"with the number {named['number']}"
        )
        raise BadInputError(f"{path} has no issue {which}")
    return found


def load_finding(source: str | Path) -> Finding:
    try:
        return Finding.model_validate_json(read_text(source))
    except ValidationError as error:
        problem = first_problem(error)
        raise BadInputError(
            f"{source} is not a Finding, as run --json writes: {problem}"
        ) from error
