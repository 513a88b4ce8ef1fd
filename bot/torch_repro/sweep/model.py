"""What a sweep is given, and what it keeps."""

from datetime import date
from typing import Literal

from torch_repro.model.finding import Finding, TorchVersion
from torch_repro.model.report import parse_reference
from torch_repro.util.values import Value

State = Literal["open", "closed"]


class Record(Value):
    """One row of the table `reports`."""

    key: str
    title: str = ""
    url: str | None = None
    state: State = "open"
    created: date | None = None
    # None in the records of release 0.1.0.
    labels: tuple[str, ...] | None = None

    # Digests: of all that the Finding was made from, and of just what decides its runs.
    given: str = ""
    inputs: str = ""
    # A digest of its absolute path or its issue. Empty in the records of earlier releases.
    origin: str = ""
    # For posting: the digest of the body, and the fingerprint for the comment's state.
    body: str = ""
    fingerprint: str = ""

    # While a report is run again, its last Finding stands.
    finding: Finding | None = None
    finished: bool = False
    # What kept the bot from a Finding.
    error: str | None = None
    # The builds that stood for the reporter's own, and the newest ones when it last finished.
    home: tuple[TorchVersion, ...] = ()
    # A library's builds stand here as "name version".
    checked: tuple[str, ...] = ()
    # It reproduced, and no later build has settled otherwise.
    watched: bool = False
    # A recheck changed the verdict, which subscribers should hear of.
    news: bool = False

    def is_same_report(self, other: "Record") -> bool:
        """For two records with one key. Only an issue's key names one report everywhere."""
        if parse_reference(self.key) or (self.url and self.url == other.url):
            return True
        if self.origin and self.origin == other.origin:
            return True
        if self.body and other.body:
            return (self.title, self.body) == (other.title, other.body)
        return not (self.origin and other.origin)
