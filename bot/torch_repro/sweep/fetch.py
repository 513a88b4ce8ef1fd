"""Fetches a repository's issues for a sweep."""

import math
import time
from pathlib import Path

from torch_repro.cancellation import Cancellation
from torch_repro.errors import BadInputError, cause_of
from torch_repro.github.backlog import fetch_backlog
from torch_repro.github.client import GitHubError, connect
from torch_repro.github.issues import checked_host
from torch_repro.github.references import parse_repository
from torch_repro.progress import Progress
from torch_repro.sweep.selecting import Filters

# Fetching waits for the hourly limit to reset.
FETCH_PATIENCE_SECONDS = 3700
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


def fetch(
    repository: str,
    filters: Filters,
    path: Path,
    progress: Progress,
    deadline: float = math.inf,
    cancellation: Cancellation | None = None,
) -> int:
    """Raises `CancelledError` at the deadline, which is by `time.monotonic`."""
    github = connect(min(FETCH_PATIENCE_SECONDS, max(deadline - time.monotonic(), 0)))
    try:
        return fetch_backlog(github, repository, filters, path, progress, deadline, cancellation)
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {cause_of(error)}") from error
