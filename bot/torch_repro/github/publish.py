"""From a Finding to the issue's one result comment, its labels and a reaction."""

import logging
from pathlib import Path

from torch_repro.comment.markdown import Markdown
from torch_repro.comment.render import render
from torch_repro.finding import Finding, Verdict
from torch_repro.github import markers
from torch_repro.github.client import GitHubError
from torch_repro.github.events import Trigger
from torch_repro.github.history import current_state
from torch_repro.github.posting import own, put, reply
from torch_repro.github.settings import GitHubSettings
from torch_repro.github.thread import Thread

FOOTER = "<sub>Posted by torch-repro. Comment `/repro help` for other ways to run this.</sub>"
# Obstacles that the reporter can do nothing about.
_OUR_OBSTACLES = ("hardware", "install", "toolchain", "sandbox")

log = logging.getLogger(__name__)


def is_useful(finding: Finding) -> bool:
    """Whether it is worth a comment that nobody asked for."""
    if finding.verdict == "cannot_run":
        return finding.obstacle is not None and finding.obstacle.kind not in _OUR_OBSTACLES
    return finding.verdict != "no_repro"


def publish(
    finding: Finding,
    fingerprint: str,
    trigger: Trigger,
    thread: Thread,
    settings: GitHubSettings,
    templates: Path | None = None,
) -> str | None:
    """The URL of the result comment, or None if the bot stays silent."""
    if trigger.command is None and not is_useful(finding):
        return None
    finding = finding.model_copy(update={"source": str(trigger.reference)})
    text = f"{render(finding, templates)}\n{FOOTER}"

    comments = thread.comments()
    state = current_state(thread, comments)
    existing = own(thread, comments, markers.RESULT)
    if existing and markers.text_of(existing[0].body) == text and state.report == fingerprint:
        body = existing[0].body
    else:
        # `current_state` has counted a command.
        runs = state.runs + (trigger.command is None)
        update = {"verdict": finding.verdict, "report": fingerprint, "runs": runs}
        body = markers.mark(text, markers.RESULT, state.model_copy(update=update))
    url = put(thread, markers.RESULT, body)

    relabel(thread, settings.labels, finding.verdict)
    if trigger.command:
        ran = finding.verdict not in ("cannot_run", "no_repro")
        thread.react(trigger.command.id, "rocket" if ran else "confused")
    return url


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
