"""Fetches the files of the gists that a report links."""

import logging

import requests
import urllib3

from torch_repro.github.client import api_url, token
from torch_repro.github.payloads import Payload
from torch_repro.model.report import Attachment, Report
from torch_repro.reading.text.posts import gist_ids
from torch_repro.util.host import mirror_only

# A report links a script, and perhaps a log and its environment.
MAX_GISTS = 3
MAX_FILES = 10
# Three times what fits in an issue; anything longer is data or a log.
MAX_FILE_CHARACTERS = 200_000
MAX_ANSWER_BYTES = 3_000_000

log = logging.getLogger(__name__)


class _File(Payload):
    content: str = ""
    truncated: bool = False


class _Gist(Payload):
    html_url: str
    files: dict[str, _File]


class _RefusedError(ValueError):
    """Asking again would not help."""


def with_gists(report: Report) -> Report:
    """A gist that cannot be had is left out, with a warning in the log."""
    return read_gists(report)[0]


def read_gists(report: Report) -> tuple[Report, bool]:
    """Attaches the gists' files, and tells whether asking again would give no more."""
    if report.attachments or report.is_case:
        return report, True
    linked = gist_ids(report)[:MAX_GISTS]
    if mirror_only():
        return report, not linked
    attachments, is_all = [], True
    for gist_id in linked:
        try:
            gist = _fetch(gist_id)
        except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
            log.warning("Gist %s was not read: %s", gist_id, error)
            is_all &= isinstance(error, _RefusedError)
            continue
        attachments += [
            Attachment(name=name, text=file.content, url=gist.html_url)
            for name, file in gist.files.items()
            if not file.truncated and len(file.content) <= MAX_FILE_CHARACTERS
        ][:MAX_FILES]
    return report.but(attachments=tuple(attachments)), is_all


def _fetch(gist_id: str) -> _Gist:
    # Not through PyGithub, which reads an answer of any size.
    def get(headers: dict[str, str]) -> requests.Response:
        url = f"{api_url()}/gists/{gist_id}"
        return requests.get(url, headers=headers, timeout=10, stream=True, allow_redirects=False)

    secret = token()
    response = get({"Authorization": f"token {secret}"} if secret else {})
    if secret and response.status_code in (401, 403):
        # A token that is limited to one repository may be refused what anyone can read.
        response.close()
        response = get({})
    with response:
        if response.status_code in (404, 410, 451):
            raise _RefusedError("it does not exist, or was taken down")
        response.raise_for_status()
        answer = response.raw.read(MAX_ANSWER_BYTES + 1, decode_content=True)
    if len(answer) > MAX_ANSWER_BYTES:
        raise _RefusedError(f"it is larger than {MAX_ANSWER_BYTES:,} bytes")
    return _Gist.model_validate_json(answer)
