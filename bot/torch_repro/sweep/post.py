"""Posts what a sweep found, within GitHub's limits."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch_repro.features.triage.earlier_issues import SweptFailure, earlier_issues
from torch_repro.github.answer import Answer, LabelError, relabel
from torch_repro.github.client import GitHubError, connect, seconds_until_spare_requests, token
from torch_repro.github.gists import with_gists
from torch_repro.github.markers import RESULT
from torch_repro.github.own_comments import current_state, own
from torch_repro.github.payloads import report_of
from torch_repro.github.plan import report_fingerprint
from torch_repro.github.publish import FOOTER, announce, blocks_in, put_result, text_of
from torch_repro.github.standing import is_useful, why_unwelcome
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config
from torch_repro.model.finding import SAW_THE_FAILURE
from torch_repro.model.report import Reference, parse_reference
from torch_repro.model.subject import subject_ranges
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.outputs import swept_failure
from torch_repro.sweep.stored import Record
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.progress import Progress
from torch_repro.util.values import digest

# GitHub refuses the comment's text. That concerns one issue, and most other errors all of them.
REFUSED = 422


@dataclass(frozen=True)
class _Due:
    key: str
    reference: Reference
    # The digests to store: once it is posted, and if the issue is left alone for now.
    made: str
    skipped: str
    # It will probably be left alone, so it must not take the turn of another.
    is_unlikely: bool


def check_posting(repository: str | None) -> None:
    """Refuses before the work starts what could not be posted after it."""
    if repository is None:
        advice = "For a file that `fetch` wrote, run `torch-repro post DIR OWNER/REPO` afterwards"
        raise BadInputError(f"--post needs a repository as SOURCE. {advice}")
    if token() is None:
        raise BadInputError("posting needs a token with `issues: write` in GITHUB_TOKEN")


def post_results(
    folder: Path, repository: str, config: Config, most: int, progress: Progress
) -> tuple[int, int]:
    """Returns how many issues were posted on, and how many are left for the next run."""
    # It waits out no hourly limit, so that the bot's other workflow keeps its requests.
    github, login, posted = connect(), config.github.bot_login, 0
    failed = None
    with open_database(folder) as database:
        due = deque(_due(database, repository, config.github.require_label))
        swept = list(filter(None, map(swept_failure, database.records()))) if due else []
        for _ in range(min(most, len(due))):
            if seconds_until_spare_requests(github):
                progress.say("stopping, so that new issues have requests left in this hour")
                break
            one = due.popleft()
            thread = Thread(github, one.reference, login)
            try:
                login = thread.login
                record = _with_earlier_issues(_without_patch(database.record(one.key)), swept)
                reason = _update_issue(record, thread, config)
                database.add_post(one.key, one.skipped if reason else one.made)
            except LabelError as error:
                # The other issues get their comments first, and the next run tries this again.
                reason, failed = None, error
            except GitHubError as error:
                if not (error.is_gone or error.status == REFUSED or _is_locked(thread, error)):
                    rest = f"{len(due) + 1} issues are left for the next run"
                    raise ReproError(f"{error}. {rest}") from error
                reason = str(error)
                database.add_post(one.key, one.skipped)
            posted += reason is None
            progress.say(f"{one.key}: {f'not posted: {reason}' if reason else 'posted'}")
    if failed:
        raise failed
    return posted, sum(not one.is_unlikely for one in due)


def _update_issue(record: Record, thread: Thread, config: Config) -> str | None:
    """Brings the comments up to date, or returns why the issue is left alone."""
    finding, issue, label = record.finding, thread.issue(), config.github.require_label
    assert finding
    if why := why_unwelcome(issue, config.github):
        return why
    if thread.is_locked_out(issue):
        return "it is locked"
    if label and not issue.has_label(label):
        return f"it lacks the label {label}"
    if digest(issue.body or "") != record.body:
        return "it was edited after the sweep read it"
    comments = thread.comments()
    state = current_state(thread, comments)
    saw_more = state.verdict in SAW_THE_FAILURE and finding.verdict not in SAW_THE_FAILURE
    if saw_more and state.report == record.fingerprint:
        return "its comment shows the failure, perhaps on a GPU or with other code"
    if state.script:
        return "the script that stands is in a comment"
    report = report_of(thread.reference, issue, comments)
    if finding.script_url and report_fingerprint(with_gists(report), config) != record.fingerprint:
        return "the reply or gist with its script has changed"
    text, answer = text_of(finding, thread, config), Answer.among(thread, comments)
    # A new date alone is worth no request.
    if (
        answer.text.startswith(text + FOOTER)
        and state.report == record.fingerprint
        and state.blocks
    ):
        relabel(thread, config.github.labels, finding.verdict)
        url = own(thread, comments, RESULT)[0].html_url
    else:
        # A sweep does not count towards `max_runs`, which bounds what strangers can cost.
        new, blocks = state.but(report=record.fingerprint), blocks_in(text, finding, report)
        url = put_result(finding, thread, comments, new, blocks, config)
    if record.news and (finding.gone or subject_ranges(finding)[1]):
        announce(finding, url, thread, comments, config)
    return None


def _without_patch(record: Record) -> Record:
    """A sweep's patch may be private, and concerns few of the issues."""
    finding = record.finding
    return record.but(
        finding=finding and finding.but(patch=None, options=finding.options.but(patch=None))
    )


def _with_earlier_issues(record: Record, swept: Sequence[SweptFailure]) -> Record:
    """The Action names them, so a sweep's post must not take them out of its comment."""
    assert record.finding
    found = earlier_issues(record.finding, record.created, record.body, swept)
    finding = record.finding.changed(earlier_issues=found or record.finding.earlier_issues)
    return record.but(finding=finding)


def _is_locked(thread: Thread, error: GitHubError) -> bool:
    """A rate limit and a token without rights answer 403 too."""
    try:
        return error.status == 403 and thread.issue().locked
    except GitHubError:
        return False


def _due(database: Database, repository: str, label: str | None) -> list[_Due]:
    """Puts news first, then issues without a comment, then those whose comment is oldest."""
    posts, due = database.posts(), []
    for record in map(_without_patch, database.records()):
        reference, finding = parse_reference(record.key), record.finding
        # The database may come from a job that ran strangers' code, so it does not choose where.
        if not (reference and reference.repository.casefold() == repository.casefold()):
            continue
        if not (finding and record.finished and record.state == "open" and is_useful(finding)):
            continue
        made = digest([finding.model_dump(exclude_defaults=True), record.body])
        skipped = f"skipped {digest([made, record.labels, label])}"
        last, when = posts.get(record.key, ("", 0))
        if made != last:
            known = record.labels
            lacks = label and known is not None and label.casefold() not in map(str.casefold, known)
            is_unlikely = last == skipped or bool(lacks)
            turn = (is_unlikely, is_unlikely or not record.news, when)
            due.append((turn, _Due(record.key, reference, made, skipped, is_unlikely)))
    return [entry for _, entry in sorted(due, key=lambda one: one[0])]
