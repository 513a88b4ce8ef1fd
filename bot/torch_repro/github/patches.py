"""Loads the patch that `--patch` names: a file, a pull request or a URL."""

import os
import re
from urllib.parse import quote, urlsplit

import requests
import urllib3

from torch_repro.github.client import GitHubError, api_url, calling, connect, token
from torch_repro.github.payloads import Payload
from torch_repro.github.thread import checked_host
from torch_repro.model.finding import Commit
from torch_repro.model.patch import LARGEST_PATCH, Patch
from torch_repro.model.privacy import public_path
from torch_repro.model.report import Reference, parse_reference
from torch_repro.util.errors import BadInputError
from torch_repro.util.files import read_text
from torch_repro.util.host import mirror_only
from torch_repro.util.text import without_credentials

PULL_URL = re.compile(r"(https?://[^/]+/[^/]+/[^/]+)/pull/([0-9]+)(?:\.diff|\.patch|[/?#].*)?")
COMMIT_URL = re.compile(r"https://github\.com/[^/]+/[^/]+/commit/[0-9a-f]{7,40}")
GHSTACK_BASE = re.compile(r"gh/[^/]+/\d+/base")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
SECONDS = 30


class _Repository(Payload):
    private: bool = False
    default_branch: str = ""


class _End(Payload):
    sha: Commit
    ref: str = ""
    repo: _Repository | None = None


class _Pull(Payload):
    head: _End
    base: _End | None = None


def load_patch(source: str | None, report_source: str = "") -> Patch | None:
    """`#N` is a pull request of the repository that the report is in."""
    if source is None:
        return None
    if not os.path.exists(source):
        own = parse_reference(report_source)
        if reference := pull_reference(source, own.repository if own else None):
            return fetch_pull(reference)
        if re.match("https?://", source):
            return _download(source)
    return Patch(name=public_path(source), text=read_text(source, LARGEST_PATCH))


def pull_reference(source: str, repository: str | None) -> Reference | None:
    if url := PULL_URL.fullmatch(source):
        return parse_reference(f"{url[1]}/issues/{url[2]}")
    if repository and re.fullmatch(r"#?[0-9]{1,9}", source):
        return Reference(repository, int(source.lstrip("#")))
    return None if "://" in source else parse_reference(source)


def fetch_pull(reference: Reference, *, only_if_public: bool = False) -> Patch:
    """Its head is read before and after its diff, so the commit that is named is the one tried."""
    host, path = checked_host(reference), f"/repos/{reference.repository}/pulls/{reference.number}"
    missing = BadInputError(f"{host} has no pull request {reference} that can be read")

    def pull() -> _Pull:
        try:
            with calling(f"read {reference}"):
                return _Pull.model_validate(connect().requester.requestJsonAndCheck("GET", path)[1])
        except GitHubError as error:
            raise missing if error.is_gone else error from None

    before = pull()
    if only_if_public and not (before.base and before.base.repo and not before.base.repo.private):
        raise missing
    headers = {"Accept": "application/vnd.github.diff"}
    trunk = _below_its_stack(reference, before)
    stack = f"/repos/{reference.repository}/compare/{quote(trunk or '')}...{before.head.sha}"
    text = _get(
        api_url() + (stack if trunk else path),
        headers | ({"Authorization": f"token {token()}"} if token() else {}),
        str(reference),
    )
    if pull().head.sha != before.head.sha:
        raise BadInputError(f"{reference} got a new commit just now", "Try again")
    return Patch(name=str(reference), text=text, commit=before.head.sha, with_stack=bool(trunk))


def _below_its_stack(reference: Reference, pull: _Pull) -> str | None:
    """The default branch, for a pull request whose own diff lacks others that it builds on."""
    if not (pull.base and pull.base.repo) or pull.base.ref in ("", pull.base.repo.default_branch):
        return None
    if not GHSTACK_BASE.fullmatch(pull.base.ref):
        head = f"{reference.repository.partition('/')[0]}:{pull.base.ref}"
        with calling(f"read the stack of {reference}"):
            if not any(connect().get_repo(reference.repository).get_pulls(head=head)):
                return None
    return pull.base.repo.default_branch


def _download(url: str) -> Patch:
    name = without_credentials(url.partition("?")[0])
    if mirror_only() and urlsplit(url).hostname not in LOOPBACK:
        raise BadInputError(
            f"TORCH_REPRO_MIRROR_ONLY is set, so {name} is not fetched", "Save the patch to a file"
        )
    return Patch(name=name, text=_get(url + ".diff" * bool(COMMIT_URL.fullmatch(url)), {}, name))


def _get(url: str, headers: dict[str, str], name: str) -> str:
    """Not through PyGithub, which reads an answer of any size."""
    try:
        with requests.get(url, headers=headers, timeout=SECONDS, stream=True) as response:
            if response.status_code == 406 and headers:
                cause = f"GitHub gives no diff for {name}: it has over 300 files or 20,000 lines"
                raise BadInputError(cause, "Make the diff with git, and give that file to --patch")
            if not response.ok:
                raise BadInputError(f"cannot fetch {name}: the answer is {response.status_code}")
            content: bytes = response.raw.read(LARGEST_PATCH + 1, decode_content=True)
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise BadInputError(f"cannot fetch {name}: {type(error).__name__}") from error
    if len(content) > LARGEST_PATCH:
        raise BadInputError(f"{name} is larger than the limit of {LARGEST_PATCH // 2**20} MB")
    return content.decode(errors="replace")
