"""Renders the report on a test suite, and drafts an issue for PyTorch."""

import ast
import re
import shlex
import textwrap
from pathlib import Path

from torch_repro.comment.changes import change_rows
from torch_repro.comment.commits import culprits_of
from torch_repro.comment.templates import fill
from torch_repro.model.finding import Finding, Run
from torch_repro.model.subject import headline_of
from torch_repro.model.suite import Breakage, IssueDraft, SuiteResult
from torch_repro.source.syntax import Function, parse
from torch_repro.util.text import one_line

LONGEST_TITLE = 200
# Torch promises nothing about these.
PRIVATE_NAME = re.compile(
    r"(?:no attribute|import name|module named) '(?:[\w.]*\.)?_"
    r"|torch\._\S*' has no|from 'torch\S*\._"
)


def render_suite(result: SuiteResult, templates: Path | None = None) -> str:
    stops = dict.fromkeys(one.finding.commits.stopped for one in result.breakages)
    parts = list(map(_part, result.breakages))
    return fill("suite", templates, result=result, parts=parts, stops=list(filter(None, stops)))


def draft_of(breakage: Breakage, project: str, templates: Path | None) -> IssueDraft | None:
    """None unless the runs blame torch, and nothing says that torch meant it."""
    finding, failing = breakage.finding, _failing(breakage.finding)
    if (
        not (finding.introduced and failing)
        or finding.cause
        or PRIVATE_NAME.search(failing.summary)
    ):
        return None
    title = f"Regression in {finding.introduced.first_bad}: {failing.summary}"
    body = fill("issue-draft", templates, project=project, **_part(breakage))
    return IssueDraft(title=one_line(title, LONGEST_TITLE), body=body)


def _part(breakage: Breakage) -> dict[str, object]:
    # That is said once for the whole suite.
    finding = breakage.finding.but(commits=breakage.finding.commits.but(stopped=None))
    return {
        "breakage": breakage,
        "finding": finding,
        "story": headline_of(finding),
        "culprits": culprits_of(finding),
        "change_rows": change_rows(finding),
        "failing": _failing(finding),
        "command": _command(finding),
        "test_source": _source_of(breakage.searched_test, finding),
    }


def _failing(finding: Finding) -> Run | None:
    return next((run for run in reversed(finding.runs) if run.outcome == "same_failure"), None)


def _command(finding: Finding) -> str:
    tree = parse(finding.script or "")
    nodes = ast.walk(tree) if tree else ()
    listed = (word for one in nodes if isinstance(one, ast.List) for word in one.elts)
    words = [str(one.value) for one in listed if isinstance(one, ast.Constant)]
    return shlex.join(["python", "-m", "pytest", *words[1:]])


def _source_of(test: str, finding: Finding) -> str:
    path, *names = test.partition("[")[0].split("::")
    text = finding.files.get(path, "")
    tree = parse(text)
    nodes = ast.walk(tree) if tree else ()
    for found in (one for one in nodes if isinstance(one, Function) and one.name in names[-1:]):
        start = min(one.lineno for one in (found, *found.decorator_list))
        return textwrap.dedent("\n".join(text.split("\n")[start - 1 : found.end_lineno]))
    return ""
