"""Makes a workaround of the code from a reply."""

from torch_repro.finding import Workaround
from torch_repro.inquiry.judge.model import Judgement
from torch_repro.reading.scripts.remedies import Remedy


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
