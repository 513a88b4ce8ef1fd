"""Renders the report on a test suite, and drafts an issue for PyTorch."""

import re
from pathlib import Path

from torch_repro.comment.changes import change_rows
from torch_repro.comment.commits import culprits_of
from torch_repro.comment.templates import fill
from torch_repro.model.finding import Finding, Run
from torch_repro.model.subject import headline_of
from torch_repro.model.suite import Breakage, IssueDraft, SuiteResult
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


def is_torchs_fault(finding: Finding) -> bool:
    """The runs blame torch, and nothing says that torch meant it."""
    failing = _failing(finding)
    is_meant = finding.cause or (failing and PRIVATE_NAME.search(failing.summary))
    return bool(finding.introduced and failing and not is_meant)


def draft_of(breakage: Breakage, project: str, script: str, templates: Path | None) -> IssueDraft:
    finding, failing = breakage.finding, _failing(breakage.finding)
    assert finding.introduced
    assert failing
    title = f"Regression in {finding.introduced.first_bad}: {failing.summary}"
    body = fill("issue-draft", templates, project=project, script=script, **_part(breakage))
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
    }


def _failing(finding: Finding) -> Run | None:
    return next((run for run in reversed(finding.runs) if run.outcome == "same_failure"), None)
