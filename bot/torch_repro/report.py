"""A bug report, with everything that reading it needs already fetched."""

from datetime import date

from pydantic import Field

from torch_repro.values import Value


class Reply(Value):
    body: str
    url: str | None = None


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
