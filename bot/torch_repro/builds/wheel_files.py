"""Reads a few files of a wheel without downloading it, by HTTP ranges."""

import io
import time
import zipfile
import zlib
from collections.abc import Collection
from http import HTTPStatus
from typing import Any

import requests

# All of it serves only a guess, so a slow server is not waited for.
SECONDS = 8
# Few requests matter more than few bytes.
BLOCK = 2**18
# Ten times the directory of a torch wheel, and more than any of its Python files.
LARGEST_READ = 20 * 2**20


def read_files(url: str, paths: Collection[str]) -> dict[str, str] | None:
    """Those of the files that the wheel has. None if the server does not serve ranges in time."""
    try:
        with (
            requests.Session() as session,
            zipfile.ZipFile(io.BufferedReader(_RemoteFile(session, url), BLOCK)) as wheel,
        ):
            found = (one for one in wheel.infolist() if one.filename in paths)
            small = [one for one in found if one.file_size < LARGEST_READ]
            return {one.filename: wheel.read(one).decode(errors="replace") for one in small}
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error):
        return None


class _RemoteFile(io.RawIOBase):
    def __init__(self, session: requests.Session, url: str) -> None:
        self._session, self._url, self._at = session, url, 0
        self._deadline = time.monotonic() + SECONDS
        self._tail, self._size = self._get(f"-{BLOCK}")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        start, tail_start = self._at, self._size - len(self._tail)
        if start >= tail_start:
            data = self._tail[start - tail_start :][: len(buffer)]
        else:
            end = min(start + min(len(buffer), LARGEST_READ), tail_start)
            data = self._get(f"{start}-{end - 1}")[0][: len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def _get(self, span: str) -> tuple[bytes, int]:
        """The bytes, and the size of the whole file."""
        # A time-out of zero or less raises ValueError.
        left, headers = self._deadline - time.monotonic(), {"Range": f"bytes={span}"}
        with self._session.get(self._url, headers=headers, stream=True, timeout=left) as answer:
            if answer.status_code != HTTPStatus.PARTIAL_CONTENT:
                raise OSError("the server does not serve ranges")
            return answer.content, int(answer.headers.get("Content-Range", "").rpartition("/")[2])
