"""Posts what a sweep found, within GitHub's limits."""

from pathlib import Path

from torch_repro.config import Config
from torch_repro.digests import digest
from torch_repro.errors import BadInputError, ReproError
from torch_repro.github.client import GitHubError, connect, token
from torch_repro.github.publish import announce, is_useful, put_result
from torch_repro.github.references import Reference, parse_reference
from torch_repro.github.settings import GitHubSettings
from torch_repro.github.state import current_state
from torch_repro.github.thread import Thread
from torch_repro.progress import Progress
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.model import Record

# Deleted or refused: that concerns one issue, and anything else all of them.
OF_ONE_ISSUE = (404, 410, 422)
SAW_THE_FAILURE = ("reproduced", "fixed", "changed")


def check_posting(repository: str | None) -> None:
    """Before the work, not after it."""
    if repository is None:
        advice = "For a file that `fetch` wrote, run `torch-repro post DIR OWNER/REPO` afterwards"
        raise BadInputError(f"--post needs a repository as SOURCE. {advice}")
    if token() is None:
        raise BadInputError("posting needs a token with `issues: write` in GITHUB_TOKEN")


def post(
    folder: Path, repository: str, config: Config, most: int, progress: Progress
) -> tuple[int, int]:
    """The number of issues that were posted on, and the number left for the next run."""
    # It waits out no hourly limit, so that the bot's other workflow keeps its requests.
    github, login, posted = connect(), config.github.bot_login, 0
    with open_database(folder) as database:
        due = _due(database, repository)
        for at, (key, reference, version) in enumerate(due[:most]):
            thread = Thread(github, reference, login)
            try:
                login = thread.login
                reason = update(database.record(key), thread, config.github, config.templates)
            except GitHubError as error:
                if error.status not in OF_ONE_ISSUE and not _is_locked(thread, error):
                    rest = f"{len(due) - at} issues are left for the next run"
                    raise ReproError(f"{error}. {rest}") from error
                reason = str(error)
            database.add_post(key, version)
            posted += reason is None
            progress.say(f"{key}: {f'not posted: {reason}' if reason else 'posted'}")
    return posted, len(due[most:])


def update(
    record: Record, thread: Thread, settings: GitHubSettings, templates: Path | None
) -> str | None:
    """None once the comments are up to date, or else why the issue is left alone."""
    finding, issue = record.finding, thread.issue()
    assert finding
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
    url = put_result(finding, record.fingerprint, thread, comments, state, settings, templates)
    if record.news:
        announce(finding, url, thread, comments, templates)
    return None


def _is_locked(thread: Thread, error: GitHubError) -> bool:
    """A rate limit and a token without rights answer 403 too."""
    try:
        return error.status == 403 and thread.issue().locked
    except GitHubError:
        return False


def _due(database: Database, repository: str) -> list[tuple[str, Reference, str]]:
    """News first, then the issues without a comment, then those whose comment is oldest."""
    posts, due = database.posts(), []
    for record in database.records():
        reference, finding = parse_reference(record.key), record.finding
        # The database may come from a job that ran strangers' code, so it does not choose where.
        if not (reference and reference.repository.casefold() == repository.casefold()):
            continue
        if not (finding and record.finished and record.state == "open" and is_useful(finding)):
            continue
        version = digest([finding.model_dump(exclude_defaults=True), record.body])
        last, when = posts.get(record.key, ("", 0))
        if version != last:
            due.append(((not record.news, when), (record.key, reference, version)))
    return [entry for _, entry in sorted(due, key=lambda one: one[0])]
