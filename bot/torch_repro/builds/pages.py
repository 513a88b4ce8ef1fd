"""Fetches one page of a package index, in bounded time."""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus

import requests
from pypi_simple import ACCEPT_JSON_PREFERRED
from urllib3.exceptions import MaxRetryError

from torch_repro.cancellation import Cancellation

# To connect, and between two bytes. An index that is down must cost seconds.
TIMEOUT_SECONDS = (4, 15)
# For a whole page with its repeats. The largest have a few megabytes.
PAGE_SECONDS = 20
# Before each repeat. urllib3's own repeats would not cover a page that breaks off half way.
PAUSES = (0.5, 1.5)
UNREACHABLE = "unreachable"


class UnreachableError(Exception):
    """An index gave no page. The reason follows the word "index" in a public comment."""

    def __init__(self, reason: str = UNREACHABLE, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.may_pass = reason, may_pass


def fetch_page(
    url: str, missing: tuple[int, ...], cancellation: Cancellation
) -> requests.Response | None:
    """None if the index answers with one of the statuses `missing`."""
    page: Future[requests.Response | None] = Future()
    ended = threading.Event()

    def fetch() -> None:
        try:
            page.set_result(_with_repeats(url, missing))
        except Exception as error:
            page.set_exception(error)
        ended.set()

    # A read cannot be interrupted, so a thread that is fed byte by byte is left behind.
    threading.Thread(target=fetch, daemon=True).start()
    with cancellation.stopping(ended.set):
        ended.wait(PAGE_SECONDS)
    if not page.done():
        raise UnreachableError(f"sent no whole page in {PAGE_SECONDS:g} s")
    return page.result()


def _with_repeats(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    for pause in PAUSES:
        try:
            return _get(url, missing)
        except UnreachableError as error:
            if not error.may_pass:
                raise
        time.sleep(pause)
    return _get(url, missing)


def _get(url: str, missing: tuple[int, ...]) -> requests.Response | None:
    try:
        headers = {"Accept": ACCEPT_JSON_PREFERRED}
        response = requests.get(url, headers=headers, timeout=TIMEOUT_SECONDS)
    except requests.exceptions.SSLError as error:
        raise UnreachableError("gave no trusted TLS connection", may_pass=True) from error
    except (requests.RequestException, ValueError) as error:
        # That is how urllib3 reports that no connection was ever made.
        if isinstance(error, ValueError) or any(isinstance(a, MaxRetryError) for a in error.args):
            raise UnreachableError from error
        raise UnreachableError("broke off its answer", may_pass=True) from error
    status = response.status_code
    if status in missing:
        return None
    if not response.ok:
        words = str(status)
        with suppress(ValueError):
            words += f" {HTTPStatus(status).phrase}"
        may_pass = status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500
        raise UnreachableError(f"answered {words}", may_pass=may_pass)
    return response
