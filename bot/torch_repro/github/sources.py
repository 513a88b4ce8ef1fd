"""Loads the Report that a SOURCE names: a file, standard input or an issue on GitHub."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from torch_repro.github.payloads import SavedIssue, parse_issue
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report, parse_reference
from torch_repro.reading.case_file import case_report
from torch_repro.reading.text.posts import gist_ids
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text
from torch_repro.util.values import first_problem

ONE_OF_MANY = re.compile(
    r"(?P<file>.+)(?:#(?P<number>[0-9]{1,10})|, (?P<place>(?:line|item) [0-9]+))", re.S
)
CASE_SUFFIXES = (".yml", ".yaml")

_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*\]\s*$')
_SPACE = re.compile(r"\s*")


def load_report(source: str) -> Report:
    # Unlike those of Path, these do not raise for a folder that this user may not enter.
    if not os.path.exists(source):
        if (named := ONE_OF_MANY.fullmatch(source)) and os.path.isfile(named["file"]):
            return with_gists(_one_of_many(named).report(source))
        if reference := parse_reference(source):
            from torch_repro.github.thread import fetch_report

            return with_gists(fetch_report(reference))
    return with_gists(report_in(read_text(source), source))


def report_in(text: str, source: str) -> Report:
    suffix = Path(source).suffix.lower()
    is_json = suffix in (".json", ".jsonl", ".ndjson") or (
        suffix != ".py" and looks_like_json(text, bool(suffix))
    )
    if suffix == ".ipynb" or (is_json and re.search(r'"nbformat"\s*:', text)):
        # Late, since nbformat takes a while to import.
        from torch_repro.reading.notebooks import notebook_report

        return notebook_report(text, source)
    if is_json:
        return only_issue(text, source).report(source)
    if suffix in CASE_SUFFIXES:
        return case_report(text, source)
    return Report(body=text, source=source, is_script=suffix == ".py")


def with_gists(report: Report) -> Report:
    if not gist_ids(report):
        return report
    # Late, since PyGithub takes longer to import than a sandbox takes to start.
    from torch_repro.github import gists

    return gists.with_gists(report)


def only_issue(text: str, source: str) -> SavedIssue:
    objects = list(json_objects(text, source))
    if len(objects) != 1:
        advice = "Use `sweep` for them all, or FILE#NUMBER for one"
        raise BadInputError(f"{source} holds {len(objects)} issues", advice if objects else "")
    return parse_issue(objects[0], source)


def _one_of_many(named: re.Match[str]) -> SavedIssue:
    path, found = Path(named["file"]), None
    for place, text in issue_texts(path):
        with suppress(BadInputError):
            issue = parse_issue(text, str(path))
            if place == named["place"] or issue.number == int(named["number"] or -1):
                found = issue
    if found is None:
        which = f"at {named['place']}" if named["place"] else f"with the number {named['number']}"
        raise BadInputError(f"{path} has no issue {which}")
    return found


def load_finding(source: str | Path) -> Finding:
    try:
        return Finding.model_validate_json(read_text(source))
    except ValidationError as error:
        cause = f"{source} is not a Finding, as run --json writes: {first_problem(error)}"
        raise BadInputError(cause) from error


def looks_like_json(text: str, has_suffix: bool) -> bool:
    """A report can start with JSON too, such as a config or a line of a log, but then goes on."""
    if not _JSON_START.match(text):
        return False
    try:
        for _ in json_objects(text, ""):
            pass
    except BadInputError:
        # An issue that a pipe has cut short is an error, and no report.
        return (
            not has_suffix
            and bool(re.search(r'"(?:body|cells)"\s*:', text))
            and "\n```" not in text
        )
    return True


def json_objects(text: str, source: str) -> Iterator[str]:
    """`gh api --paginate` prints one list after another, and with `--slurp` a list of lists."""
    position = 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise BadInputError(f"{source} is not a GitHub issue: Invalid JSON: {error}") from error
        pages = value if isinstance(value, list) else [value]
        for page in pages:
            yield from map(json.dumps, page if isinstance(page, list) else [page])


def issue_texts(source: Path) -> Iterator[tuple[str, str]]:
    """Yields each issue of a file with its place: "line 3" or "item 3". `-` is standard input."""
    text = read_text(str(source), most_bytes=None)
    if re.match(r"\s*(?:\[|\{\s*?[\r\n])", text):
        for at, one in enumerate(json_objects(text, str(source)), 1):
            yield f"item {at}", one
        return
    for number, line in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|$)", text), 1):
        if line[1].strip():
            yield f"line {number}", line[1]
