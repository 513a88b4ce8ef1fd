"""Publishes a Finding: the issue's one result comment, its labels and a reaction."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from torch_repro.comment import sections
from torch_repro.comment.commits import patch_name
from torch_repro.comment.render import render
from torch_repro.comment.templates import Markdown, fill
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.github import markers
from torch_repro.github.answer import (
    Answer,
    LabelError,
    delete_news,
    relabel,
    standing_blocks,
    withdraw,
)
from torch_repro.github.blocks import hashes_of, hashes_of_code
from torch_repro.github.client import GitHubError
from torch_repro.github.events import Trigger
from torch_repro.github.markers import State
from torch_repro.github.own_comments import current_state, own, put, reply
from torch_repro.github.payloads import Comment
from torch_repro.github.runner import Request, log_url
from torch_repro.github.standing import is_useful, replaces_the_answer, state_after, why_unwelcome
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.model.subject import for_display, searched_library, subject_ranges
from torch_repro.util.values import digest

FOOTER = "\n<sub>Posted by torch-repro"
FIRST_RESULT = (
    "This is a first result. If the search for the range finds more, this comment is edited."
)
FAILURE = "The bot itself failed"


def publish(
    finding: Finding, request: Request, trigger: Trigger, thread: Thread, config: Config
) -> str | None:
    """Returns the URL of the result comment, or None if the bot stays silent."""
    issue, comments, command = thread.issue(), thread.comments(), trigger.command
    state, answer = current_state(thread, comments), Answer.among(thread, comments)
    is_unwelcome = trigger.kind != "dispatch" and why_unwelcome(issue, config.github)
    if not (command or answer.text) and (is_unwelcome or not is_useful(finding)):
        return None
    # `current_state` counts a command.
    state = state.but(runs=state.runs + (not command and not thread.is_maintainer(trigger.actor)))
    blocks = blocks_in(text_of(finding, thread, config), finding, request.report, request.post)
    try:
        if not replaces_the_answer(finding, request, state):
            url = _put_side_run(finding, command, answer, thread, state, config)
        elif blocks <= standing_blocks(issue, comments, request.script):
            new = state.but(report=request.fingerprint, script=request.script)
            url = put_result(
                finding,
                thread,
                comments,
                new,
                blocks,
                config,
                notifies=bool(command or not is_unwelcome),
            )
        else:
            url = None
    finally:
        # Code may have left the thread before this step, or between its reading and its writing.
        withdraw(thread, config)
    for comment in comments if url else ():
        if comment.is_by(thread.login) and comment.body.startswith(FAILURE):
            thread.delete(comment.id)
    if command:
        ran = url and finding.verdict not in ("cannot_run", "no_repro")
        thread.react(command.id, "rocket" if ran else "confused")
    return url


def blocks_in(text: str, finding: Finding, report: Report, post: str | None = None) -> set[str]:
    """The blocks that an answer rests on. `post` is the comment whose code was run, if one was."""
    replies = [one for one in report.replies if one.is_authors]
    origins = [one.body for one in replies if one.url and one.url == finding.script_url]
    own_code = hashes_of([post]) if post else hashes_of_code(next(iter(origins), report.body))
    return own_code | hashes_of((report.body, *(one.body for one in replies)), quoted_in=text)


def publish_first_result(
    finding: Finding, request: Request, thread: Thread, config: Config
) -> str | None:
    """Posts a first result, for `publish` to edit. It sets no label, and counts as no run.

    It never replaces a whole result, and only a failure that was seen is sure to stand.
    """
    is_seen = any(run.outcome == "same_failure" for run in finding.runs)
    issue, comments = thread.issue(), thread.comments()
    if not is_seen or request.role == "side" or own(thread, comments, markers.RESULT):
        return None
    finding = finding if finding.unfinished else finding.with_notes(FIRST_RESULT)
    text = text_of(finding, thread, config)
    blocks = blocks_in(text, finding, request.report, request.post)
    if why_unwelcome(issue, config.github) or blocks - standing_blocks(
        issue, comments, request.script
    ):
        return None
    url = Answer(text + _footer()).put(thread, State(script=request.script).with_blocks(blocks))
    withdraw(thread, config)
    return url


def _for_the_issue(finding: Finding, thread: Thread, config: Config) -> Finding:
    # Nobody else could repeat a local build's run, and paths outside the repository are private.
    file = Path(finding.config_file or "")
    is_shared = not file.is_absolute() and ".." not in file.parts
    return with_own_checkout(finding, config).changed(
        source=str(thread.reference),
        local_runs=(),
        config_file=finding.config_file if is_shared else None,
        # Made again, so that a forged Finding cannot choose a label outside the config's maps.
        suggested_labels=suggested_labels(finding, config.github.suggest),
    )


def with_own_checkout(finding: Finding, config: Config) -> Finding:
    """A job's clone of the library is gone by the time that someone reads the comment."""
    is_own = finding.options.package and finding.commits.history and not config.commits.history
    return finding.changed(commits=finding.commits.but(history=".")) if is_own else finding


def text_of(finding: Finding, thread: Thread, config: Config) -> str:
    return render(_for_the_issue(finding, thread, config), config.templates, on_github=True)


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"


def _footer() -> str:
    run = f", from [this run]({log_url()})" if log_url() else ""
    return f"{FOOTER} on {_today()}{run}. Comment `/repro help` for other ways to run this.</sub>"


def _put_side_run(
    finding: Finding,
    command: Comment | None,
    answer: Answer,
    thread: Thread,
    state: State,
    config: Config,
) -> str | None:
    line = fill(
        "side-run",
        config.templates,
        day=Markdown(_today()),
        command_url=command and command.html_url and Markdown(command.html_url),
        log_url=log_url() and Markdown(log_url()),
        finding=finding,
        rows=sections.rows(for_display(finding)),
        patch_name=patch_name(finding),
    )
    text = answer.text or fill("no-answer", config.templates, is_outdated=False)
    return Answer(text, (*dict.fromkeys((*answer.side_runs, " ".join(line.split()))),)).put(
        thread, state
    )


def put_result(
    finding: Finding,
    thread: Thread,
    comments: list[Comment],
    state: State,
    blocks: Collection[str],
    config: Config,
    *,
    notifies: bool = False,
) -> str | None:
    """Writes the standing answer and its labels, and gives the URL."""
    earlier, faults = state.verdict or state.earlier, list[str]()
    if config.github.suggest.apply:
        labels = suggested_labels(finding, config.github.suggest)
        state = state.but(applied=_apply_once(thread, labels, state.applied, faults))
    answer = replace(
        Answer.among(thread, comments), text=text_of(finding, thread, config) + _footer()
    )
    url = answer.put(thread, state_after(finding, state).with_blocks(blocks))
    if earlier not in (None, finding.verdict):
        delete_news(thread, comments, but=f"news-{finding.verdict}")
        if notifies:
            announce(finding, url, thread, comments, config)
    relabel(thread, config.github.labels, finding.verdict)
    if faults:
        raise LabelError(faults[0])
    return url


def _apply_once(
    thread: Thread, labels: Sequence[str], applied: tuple[str, ...], faults: list[str]
) -> tuple[str, ...]:
    """Gives the hashes of all that have been applied by now."""
    for label in labels:
        if (name := digest(label.casefold())[:8]) not in applied:
            try:
                thread.add_label(label)
                applied = (*applied, name)
            except GitHubError as error:
                faults.append(str(error))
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
        text = fill("news", config.templates, finding=told, url=url, library=library)
        put(thread, kind, markers.mark(text, kind))


def report_failure(trigger: Trigger, thread: Thread, log_url: str | None) -> None:
    """Answers a command that the bot failed on, with nothing that may have been the cause."""
    if trigger.command and trigger.kind == "command":
        reply(thread, trigger.command, "failure", None, log_url=log_url and Markdown(log_url))
        thread.react(trigger.command.id, "confused")
