"""Which of a source's reports a sweep takes. Pure."""

import hashlib
import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from torch_repro.errors import BadInputError
from torch_repro.sweep.model import Item


@dataclass(frozen=True)
class Shard:
    index: int = 1
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> "Shard":
        found = re.fullmatch(r"\s*([0-9]{1,4})\s*/\s*([0-9]{1,4})\s*", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise BadInputError(f"--shard: {text!r} is not i/n with i from 1 to n, such as 2/4")
        return cls(int(found[1]), int(found[2]))

    def holds(self, key: str) -> bool:
        """By the key alone, so that a report stays in its shard while others come and go."""
        number = int.from_bytes(hashlib.sha256(key.encode(errors="replace")).digest())
        return number % self.count == self.index - 1


@dataclass(frozen=True)
class Filters:
    # A report must have them all.
    labels: tuple[str, ...] = ()
    state: Literal["open", "closed", "all"] = "all"
    # Days of creation, both included.
    since: date | None = None
    until: date | None = None

    def admit(self, item: Item) -> bool:
        if isinstance(item.report, str):
            # It is shown as unreadable, and not left out in silence.
            return True
        labelled = {*map(str.casefold, self.labels)} <= {*map(str.casefold, item.labels)}
        return labelled and self.state in ("all", item.state) and self.spans(item.report.created)

    def spans(self, day: date | None) -> bool:
        if day is None:
            return not (self.since or self.until)
        return (self.since or day) <= day <= (self.until or day)
