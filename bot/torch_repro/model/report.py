"""A bug report, with everything that reading it needs already fetched."""

import os
import re
from dataclasses import dataclass
from datetime import date

from pydantic import Field

from torch_repro.util.values import Value

_REPOSITORY = r"(?P<repository>[A-Za-z0-9][\w-]*/(?!\.\.?[/#])[\w.-]+)"
_NUMBER = r"(?P<number>[0-9]{1,10})"
_SHORT = re.compile(rf"{_REPOSITORY}#{_NUMBER}", re.ASCII)
_URL = re.compile(
    rf"https?://(?:www\.)?(?P<host>[\w.:-]+)/{_REPOSITORY}/issues/{_NUMBER}/?(?:[?#].*)?", re.ASCII
)


class Reply(Value):
    body: str
    url: str | None = None
    # Someone else's script may be about another problem. True where the writer is not known.
    is_authors: bool = Field(default=True, exclude_if=bool)


class Attachment(Value):
    """One file of a gist that the report links."""

    name: str
    text: str
    url: str


class Report(Value):
    body: str
    title: str = ""
    created: date | None = None
    replies: tuple[Reply, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    # What lies beside the body's scripts, by relative path, such as the files a notebook writes.
    files: dict[str, str] = Field(default_factory=dict)
    # The SOURCE argument that gives this report again.
    source: str = "-"
    # The body is a Python file, not prose.
    is_script: bool = False
    # The body is a case file, as `extract --case` writes it.
    is_case: bool = False


@dataclass(frozen=True)
class Reference:
    repository: str
    number: int
    # Only a URL names one.
    host: str | None = None

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


def parse_repository(source: str) -> Reference | None:
    """`owner/repo` or its URL. The number is 0."""
    name = re.sub(r"(?:\.git|/issues)?/?$", "", source.strip(), count=1)
    return parse_reference(f"{name}/issues/0" if "://" in name else f"{name}#0")


def parse_reference(source: str) -> Reference | None:
    match = _SHORT.fullmatch(source.strip()) or _URL.fullmatch(source.strip())
    if not match:
        return None
    return Reference(match["repository"], int(match["number"]), match.groupdict().get("host"))


def lasting_source(source: str) -> str:
    """A name for a report that is the same from any folder."""
    is_issue = parse_reference(source) and not os.path.exists(source.rpartition("#")[0])
    return source if is_issue else os.path.abspath(source)
