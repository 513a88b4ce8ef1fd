"""Decides which script and which answer stand in a thread, and what goes unsaid. Pure."""

import re

from torch_repro.github.markers import State
from torch_repro.github.payloads import Issue
from torch_repro.github.runner import Request
from torch_repro.model.config import GitHubSettings
from torch_repro.model.finding import SAW_THE_FAILURE, Finding
from torch_repro.model.subject import subject_runs

# Obstacles that the reporter can do nothing about.
OUR_OBSTACLES = ("install", "toolchain", "sandbox")
# A tag in the title, or the first heading of a form for features.
NO_BUG = re.compile(r"\W*(?:feature(?: request)?|feat|rfc|question|proposal)\s*[\]:)]|#+ 🚀", re.I)


def replaces_the_answer(finding: Finding, request: Request, state: State) -> bool:
    """Otherwise it is a side run."""
    options = request.options
    shows, showed = finding.verdict in SAW_THE_FAILURE, state.verdict in SAW_THE_FAILURE
    shows_more = shows and not showed
    if request.role == "side" or (request.role == "offered" and not shows_more):
        return False
    if options.versions or not options.bisect or options.device or options.python:
        return shows_more or state.verdict in (None, "cannot_run", "no_repro")
    is_same = (state.report, state.script) == (request.fingerprint, request.script)
    if not (is_same and state.verdict) or options.error or options.good or options.bad:
        return True
    # A run that lacks a GPU, a build or luck does not take back what an earlier one has seen.
    is_stopped = finding.verdict == "cannot_run" and state.verdict != "cannot_run"
    return not (is_stopped or (showed and not shows))


def state_after(finding: Finding, state: State) -> State:
    is_ours = finding.obstacle and finding.obstacle.kind in OUR_OBSTACLES
    lacks_script = finding.verdict in ("no_repro", "cannot_run") and not is_ours
    failing = [build for build, run in subject_runs(finding) if run.outcome == "same_failure"]
    return state.but(
        verdict=finding.verdict,
        earlier=None,
        asks=lacks_script
        or (finding.verdict, finding.question) == ("inconclusive", "whole_script"),
        failed_on=failing[-1] if failing else None,
    )


def asks_for_script(state: State) -> bool:
    """A state without blocks may be from a release that did not store this."""
    return state.asks or (not state.blocks and state.verdict in ("no_repro", "cannot_run"))


def is_useful(finding: Finding) -> bool:
    """Tells whether the Finding is worth a comment that nobody asked for."""
    if finding.verdict == "cannot_run":
        kind = finding.obstacle.kind if finding.obstacle else "sandbox"
        return finding.names_failure and kind not in (*OUR_OBSTACLES, "hardware")
    has_failed = any(run.outcome in ("same_failure", "other_failure") for run in finding.runs)
    return finding.verdict != "no_repro" and bool(
        finding.names_failure or has_failed or finding.changes
    )


def why_unwelcome(issue: Issue, settings: GitHubSettings) -> str | None:
    """For a comment that nobody asked for. The label that the bot requires is such a request."""
    if issue.state != "open":
        return "it is closed"
    if settings.require_label:
        return None
    if label := next(filter(issue.has_label, settings.skip_labels), None):
        return f"it has the label {label}"
    if issue.type and issue.type.name.casefold() in map(str.casefold, settings.skip_types):
        return f"its type is {issue.type.name}"
    is_no_bug = any(NO_BUG.match(text) for text in (issue.title, (issue.body or "").lstrip()))
    return "it is a feature request or a question" if is_no_bug else None
