"""Connects to GitHub's API, and explains its errors."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from github import Auth, Github, GithubException, GithubRetry
from pydantic import ValidationError
from requests import RequestException
from urllib3 import Retry

from torch_repro.util.errors import ReproError
from torch_repro.util.host import mirror_only

PUBLIC_API = "https://api.github.com"
_RATE_LIMITED = (403, 429)
MOVED = 301
_REDIRECTS = (MOVED, 307)
# All workflows of a repository share 1,000 requests an hour, and a new issue takes about 15.
RESERVED_REQUESTS = 250


class GitHubError(ReproError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_gone(self) -> bool:
        """What was asked for has moved, was deleted, or is hidden from the token."""
        return self.status in (*_REDIRECTS, 404, 410)


class _Retry(GithubRetry):
    """Repeats a POST only after a rate limit: after a 5xx, it may have taken effect."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        # PyGithub would repeat such a write in another repository, or take it for done.
        is_redirected_write = method != "GET" and status_code in _REDIRECTS
        is_limited = status_code in _RATE_LIMITED
        return is_redirected_write or is_limited or super().is_retry(method, status_code)

    def increment(  # type: ignore[override]
        self, method: str, url: str, response: Any = None, **rest: Any
    ) -> Retry:
        if response is not None and response.status in _REDIRECTS:
            raise GithubException(response.status, {"message": "Moved"})
        # GitHub uses both codes for a rate limit, and PyGithub waits for the reset only on 403.
        if response is not None and response.status == 429:
            response.status = 403
        return super().increment(method, url, response, **rest)


def api_url() -> str:
    url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
    if not url and mirror_only():
        raise GitHubError(
            "TORCH_REPRO_MIRROR_ONLY is set, so github.com is not contacted: "
            "set GITHUB_API_URL, or save the issue to a file"
        )
    return url or PUBLIC_API


def token() -> str | None:
    return (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip() or None


def connect(patience: float = 70) -> Github:
    """`patience` is the longest wait for a rate limit; the default outlasts a secondary one."""
    secret = token()
    return Github(
        base_url=api_url(),
        auth=Auth.Token(secret) if secret else None,
        per_page=100,
        lazy=True,
        retry=_Retry(
            total=4,
            backoff_factor=0.5,
            allowed_methods={"GET", "PATCH", "DELETE"},
            max_rate_limit_wait=patience,
        ),
    )


def seconds_until_spare_requests(github: Github) -> float:
    """Returns 0 unless the last answer left only the requests reserved for new issues."""
    left, limit = github.requester.rate_limiting
    if limit <= RESERVED_REQUESTS or left > RESERVED_REQUESTS:
        return 0
    return max(github.requester.rate_limiting_resettime + 1 - time.time(), 0)


@contextmanager
def calling(purpose: str) -> Iterator[None]:
    """Turns any failure of the API into one error that says what was being done."""
    try:
        yield
    except GithubException as error:
        said = error.data.get("message") if isinstance(error.data, dict) else None
        answer = f"{error.status} {said or ''}".strip()
        raise GitHubError(f"could not {purpose}: GitHub answered {answer}", error.status) from error
    except RequestException as error:
        raise GitHubError(f"could not {purpose}: {error}") from error
    except RuntimeError as error:
        # PyGithub's error for a redirect that leads nowhere, or to another host.
        raise GitHubError(f"could not {purpose}: it has moved", MOVED) from error
    except ValidationError as error:
        raise GitHubError(f"could not {purpose}: the answer is not one of GitHub's") from error
