"""The connection to GitHub's API."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from github import Auth, Github, GithubException, GithubRetry
from requests import RequestException
from urllib3 import Retry

from torch_repro.errors import ReproError
from torch_repro.network import mirror_only

PUBLIC_API = "https://api.github.com"
_RATE_LIMITED = (403, 429)


class GitHubError(ReproError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _Retry(GithubRetry):
    """Repeats a POST only after a rate limit: after a 5xx, it may have taken effect."""

    def is_retry(self, method: str, status_code: int, has_retry_after: bool = False) -> bool:
        return status_code in _RATE_LIMITED or super().is_retry(method, status_code)

    def increment(  # type: ignore[override]
        self, method: str, url: str, response: Any = None, **rest: Any
    ) -> Retry:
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
