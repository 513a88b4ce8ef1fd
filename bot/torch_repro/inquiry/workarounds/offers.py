"""Catalogue entries and code from replies as workarounds, once they have been tried or not."""

from torch_repro.catalogue.checking import Check, flaw
from torch_repro.catalogue.model import Entry
from torch_repro.finding import Workaround
from torch_repro.inquiry.model import Judgement
from torch_repro.reading.remedies import Remedy


def entry_workaround(entry: Entry, version: str, check: Check | None) -> Workaround:
    """A snippet that passes proves nothing where the entry's failing script passes too."""
    about, verified = entry.about, check is not None and flaw(entry, check) is None
    return Workaround(
        title=about.title,
        url=entry.url or about.source,
        verified=verified,
        origin="catalogue",
        torch=version if verified else None,
        script=entry.workaround,
        entry=entry.name,
        cause=about.kind,
        explanation=about.explanation,
        source=about.source,
    )


def reply_workaround(remedy: Remedy, version: str, result: Judgement | None) -> Workaround | None:
    """None for code that was seen to fail."""
    if result and result.outcome in {"same_failure", "other_failure"}:
        return None
    ran = remedy.repro if result and result.outcome == "passes" else None
    return Workaround(
        title="Code from a reply",
        url=remedy.url,
        verified=ran is not None,
        origin="reply",
        torch=version if ran else None,
        script=ran.script if ran else remedy.code,
    )
