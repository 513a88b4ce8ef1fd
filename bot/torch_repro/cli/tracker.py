"""A sweep's dealings with GitHub: fetching the backlog, and posting within the limits."""

import sys
from pathlib import Path

from torch_repro.builds.store import digest
from torch_repro.cli.config import Config
from torch_repro.cli.display import Lines
from torch_repro.comment.text import printable
from torch_repro.errors import BadInputError, ReproError
from torch_repro.github.backlog import fetch_backlog
from torch_repro.github.client import GitHubError, connect, token
from torch_repro.github.issues import checked_host
from torch_repro.github.publish import is_useful
from torch_repro.github.references import Reference, parse_reference, parse_repository
from torch_repro.github.thread import Thread
from torch_repro.github.updating import update
from torch_repro.sweep.database import Database, open_database
from torch_repro.sweep.selecting import Filters

# Fetching waits for the hourly limit to reset. Posting leaves the rest to the next run, so that
# it never takes the requests that the bot's other workflow needs.
FETCH_PATIENCE_SECONDS = 3700
# Locked, deleted or moved: that concerns one issue, and anything else all of them.
OF_ONE_ISSUE = (404, 410, 422)
FILE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".md", ".txt")


def repository_named(source: str) -> str:
    reference = parse_repository(source)
    if reference is None or source.lower().endswith(FILE_SUFFIXES):
        raise BadInputError(f"{source} is no file or folder, and not of the form owner/repo")
    try:
        checked_host(reference)
    except GitHubError as error:
        raise BadInputError(
            f"{source} is no file or folder. As for a repository: {error}"
        ) from error
    return reference.repository


def fetch(repository: str, filters: Filters, path: Path) -> int:
    try:
        return fetch_backlog(connect(FETCH_PATIENCE_SECONDS), repository, filters, path, Lines())
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from error


def check_posting(repository: str | None) -> None:
    """Before the work, not after it."""
    if repository is None:
        advice = "For a file that `fetch` wrote, run `torch-repro post DIR OWNER/REPO` afterwards"
        raise BadInputError(f"--post needs a repository as SOURCE. {advice}")
    if token() is None:
        raise BadInputError("posting needs a token with `issues: write` in GITHUB_TOKEN")


def post(folder: Path, repository: str, config: Config, most: int) -> None:
    github, login, posted = connect(), config.github.bot_login, 0
    with open_database(folder) as database:
        due = _due(database, repository)
        for at, (key, reference, version) in enumerate(due[:most]):
            thread = Thread(github, reference, login)
            try:
                login = thread.login
                reason = update(database.record(key), thread, config.github, config.templates)
            except GitHubError as error:
                if error.status not in OF_ONE_ISSUE and "locked" not in str(error):
                    rest = f"{len(due) - at} issues are left for the next run"
                    raise ReproError(f"{error}. {rest}") from error
                reason = str(error)
            database.add_post(key, version)
            posted += reason is None
            print(
                printable(f"{key}: {f'not posted: {reason}' if reason else 'posted'}"),
                file=sys.stderr,
            )
    print(f"Posted on {posted} issues; {len(due[most:])} are left for the next run.")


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
