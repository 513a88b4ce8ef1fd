"""Publishes a Finding: the issue's one result comment, its labels and a reaction."""

import logging
from collections.abc import Sequence
from pathlib import Path

from torch_repro.comment.render import render
from torch_repro.comment.templates import Markdown, fill
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.github import markers
from torch_repro.github.client import GitHubError
from torch_repro.github.events import Trigger
from torch_repro.github.markers import State
from torch_repro.github.own_comments import current_state, own, put, reply
from torch_repro.github.payloads import Comment
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config, GitHubSettings
from torch_repro.model.finding import Finding, Verdict
from torch_repro.model.subject import for_display, searched_library, subject_ranges
from torch_repro.util.values import digest

FOOTER = "<sub>Posted by torch-repro. Comment `/repro help` for other ways to run this.</sub>"
FIRST_RESULT = (
    "This is a first result. If the search for the range finds more, this comment is edited."
)
# Obstacles that the reporter can do nothing about.
_OUR_OBSTACLES = ("hardware", "install", "toolchain", "sandbox")

log = logging.getLogger(__name__)


def is_useful(finding: Finding) -> bool:
    """Tells whether the Finding is worth a comment that nobody asked for."""
    if finding.verdict == "cannot_run":
        return finding.obstacle is not None and finding.obstacle.kind not in _OUR_OBSTACLES
    return finding.verdict != "no_repro"


def publish(
    finding: Finding, fingerprint: str, trigger: Trigger, thread: Thread, config: Config
) -> str | None:
    """Returns the URL of the result comment, or None if the bot stays silent."""
    if trigger.command is None and not is_useful(finding):
        return None
    comments = thread.comments()
    # `current_state` counts a command.
    counts = trigger.command is None
    state = current_state(thread, comments)
    url = put_result(finding, fingerprint, thread, comments, state, config, counts)
    if trigger.command:
        ran = finding.verdict not in ("cannot_run", "no_repro")
        thread.react(trigger.command.id, "rocket" if ran else "confused")
    return url


def publish_first_result(finding: Finding, thread: Thread, config: Config) -> str | None:
    """Posts a first result, for `publish` to edit. It sets no label, and counts as no run.

    It never replaces a whole result, and only a failure that was seen is sure to stand.
    """
    is_seen = any(run.outcome == "same_failure" for run in finding.runs)
    if not is_seen or own(thread, thread.comments(), markers.RESULT):
        return None
    finding = _for_the_issue(finding, thread, config.github)
    finding = finding if finding.unfinished else finding.with_notes(FIRST_RESULT)
    text = f"{render(finding, config.templates, on_github=True)}\n{FOOTER}"
    return put(thread, markers.RESULT, markers.mark(text, markers.RESULT, State()))


def _for_the_issue(finding: Finding, thread: Thread, settings: GitHubSettings) -> Finding:
    # Nobody else could repeat a local build's run, and paths outside the repository are private.
    config = Path(finding.config_file or "")
    is_shared = not config.is_absolute() and ".." not in config.parts
    return finding.changed(
        source=str(thread.reference),
        local_runs=(),
        config_file=finding.config_file if is_shared else None,
        # Made again, so that a forged Finding cannot choose a label outside the config's maps.
        suggested_labels=suggested_labels(finding, settings.suggest),
    )


def put_result(
    finding: Finding,
    fingerprint: str,
    thread: Thread,
    comments: list[Comment],
    state: State,
    config: Config,
    counts_as_run: bool = False,
) -> str | None:
    """Writes the result comment and the labels, unless they are up to date. Gives the URL."""
    finding = _for_the_issue(finding, thread, config.github)
    applied = state.applied
    if config.github.suggest.apply:
        applied = _apply_once(thread, finding.suggested_labels, applied)
    text = f"{render(finding, config.templates, on_github=True)}\n{FOOTER}"
    existing = own(thread, comments, markers.RESULT)
    is_same_state = (state.report, state.applied) == (fingerprint, applied)
    if existing and markers.text_of(existing[0].body) == text and is_same_state:
        body = existing[0].body
    else:
        runs = state.runs + counts_as_run
        state = state.but(verdict=finding.verdict, report=fingerprint, runs=runs, applied=applied)
        body = markers.mark(text, markers.RESULT, state)
    url = put(thread, markers.RESULT, body)
    relabel(thread, config.github.labels, finding.verdict)
    return url


def _apply_once(thread: Thread, labels: Sequence[str], applied: tuple[str, ...]) -> tuple[str, ...]:
    """Gives the hashes of all that have been applied by now."""
    for label in labels:
        if (name := digest(label.casefold())[:8]) not in applied:
            try:
                thread.add_label(label)
                applied = (*applied, name)
            except GitHubError as error:
                log.warning("%s", error)
    return applied[-markers.MOST_APPLIED :]


def announce(
    finding: Finding, url: str | None, thread: Thread, comments: list[Comment], config: Config
) -> None:
    """A changed verdict gets a comment of its own, once, since an edit notifies nobody."""
    # The thread itself remembers what was announced, even if a sweep's database is lost.
    kind = f"news-{finding.verdict}"
    if not own(thread, comments, kind):
        # It may be a new torch that changed a library's verdict.
        library = searched_library(finding) if subject_ranges(finding)[1] else None
        told = for_display(finding) if library else finding
        if told.gone:
            text = fill("news", config.templates, finding=told, url=url, library=library)
            put(thread, kind, markers.mark(text, kind))


def report_failure(trigger: Trigger, thread: Thread, log_url: str | None) -> None:
    """Answers a command that the bot failed on, with nothing that may have been the cause."""
    if trigger.command:
        reply(thread, trigger.command, "failure", None, log_url=log_url and Markdown(log_url))
        thread.react(trigger.command.id, "confused")


def relabel(thread: Thread, labels: dict[Verdict, str], verdict: Verdict) -> None:
    if not labels:
        return
    wanted = labels.get(verdict)
    try:
        issue = thread.issue()
        if wanted and not issue.has_label(wanted):
            thread.add_label(wanted)
        for stale in sorted(set(labels.values()) - {wanted}):
            if issue.has_label(stale):
                thread.remove_label(stale)
    except GitHubError as error:
        # The comment is up, so the run has not failed.
        log.warning("%s", error)
