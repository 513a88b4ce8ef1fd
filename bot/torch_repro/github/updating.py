"""Posts what a sweep found: each issue's result comment, and the news of a changed verdict."""

from pathlib import Path

from torch_repro.builds.store import digest
from torch_repro.comment.render import render
from torch_repro.comment.templates import fill
from torch_repro.finding import Finding
from torch_repro.github import markers
from torch_repro.github.history import current_state
from torch_repro.github.posting import own, put
from torch_repro.github.publish import FOOTER, relabel
from torch_repro.github.settings import GitHubSettings
from torch_repro.github.thread import Thread
from torch_repro.sweep.model import Record

SAW_THE_FAILURE = ("reproduced", "fixed", "changed")


def update(
    record: Record, thread: Thread, settings: GitHubSettings, templates: Path | None
) -> str | None:
    """None once the comments are up to date, or else why the issue is left alone."""
    assert record.finding
    # Nobody else could repeat a local build's run, and its path is private.
    finding = record.finding.model_copy(update={"source": str(thread.reference), "local_runs": ()})
    issue = thread.issue()
    if issue.state != "open":
        return "it is closed"
    if settings.require_label and not issue.has_label(settings.require_label):
        return f"it lacks the label {settings.require_label}"
    if digest(issue.body or "") != record.body:
        return "it was edited after the sweep read it"
    comments = thread.comments()
    state = current_state(thread, comments)
    saw_more = state.verdict in SAW_THE_FAILURE and finding.verdict not in SAW_THE_FAILURE
    if saw_more and state.report == record.fingerprint:
        return "its comment shows the failure, perhaps on a GPU or with other code"

    # A sweep does not count towards `max_runs`, which is there to bound what strangers can cost.
    state = state.model_copy(update={"verdict": finding.verdict, "report": record.fingerprint})
    text = f"{render(finding, templates)}\n{FOOTER}"
    url = put(thread, markers.RESULT, markers.mark(text, markers.RESULT, state))
    relabel(thread, settings.labels, finding.verdict)
    if record.news and not own(thread, comments, kind := _kind_of_news(finding)):
        put(thread, kind, markers.mark(fill("news", templates, finding=finding, url=url), kind))
    return None


def _kind_of_news(finding: Finding) -> str:
    """The thread itself remembers what was announced, even if the database is lost."""
    return f"news-{finding.verdict}"
