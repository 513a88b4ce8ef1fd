"""The ways to name an issue on the command line."""

import re
from dataclasses import dataclass

_REPOSITORY = r"(?P<repository>[A-Za-z0-9][\w-]*/(?!\.\.?[/#])[\w.-]+)"
_NUMBER = r"(?P<number>[0-9]{1,10})"
_SHORT = re.compile(rf"{_REPOSITORY}#{_NUMBER}", re.ASCII)
_URL = re.compile(
    rf"https?://(?:www\.)?(?P<host>[\w.:-]+)/{_REPOSITORY}/issues/{_NUMBER}/?(?:[?#].*)?", re.ASCII
)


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
