"""One commit of a history, as git tells it."""

import re
from dataclasses import dataclass
from functools import cached_property

# A cherry-pick has two: first the number of the original, then its own.
NUMBERS = re.compile(r"(?: *\(#[0-9]{1,9}\))+$")
PULL = re.compile(
    r"\AMerge pull request #([0-9]{1,9})\b|^Pull Request resolved: \S+/pull/([0-9]{1,9})\b",
    re.MULTILINE,
)
REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{40})", re.MULTILINE)


@dataclass(frozen=True)
class ChangedFile:
    path: str
    # The names of its blobs before and after; None where it is no regular file.
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Change:
    sha: str
    parent: str
    message: str
    files: tuple[ChangedFile, ...] = ()

    @cached_property
    def paths(self) -> tuple[str, ...]:
        return tuple(file.path for file in self.files)

    @property
    def title(self) -> str:
        subject, _, body = self.message.partition("\n")
        if subject.startswith("Merge pull request #") and body.strip():
            return body.strip().partition("\n")[0]
        return NUMBERS.sub("", subject.strip())

    @cached_property
    def pull(self) -> int | None:
        if numbers := NUMBERS.search(self.message.partition("\n")[0].strip()):
            return int(re.findall("[0-9]+", numbers[0])[0])
        # A revert quotes the message of what it takes back.
        found = None if self.reverts else PULL.search(self.message)
        return int(found[1] or found[2]) if found else None

    @cached_property
    def reverts(self) -> tuple[str, ...]:
        return tuple(REVERTS.findall(self.message))
