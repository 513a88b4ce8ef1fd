"""A record as the page and the CSV show it. Pure."""

from dataclasses import dataclass
from typing import Literal

from torch_repro.comment.headline import Headline, headline_of
from torch_repro.comment.text import cut_middle, one_line, printable
from torch_repro.finding import Finding
from torch_repro.sweep.model import Record
from torch_repro.versions import is_nightly

Action = Literal["probably fixed", "regression", "still failing", ""]

# These keep the page under about 4 kB a report. findings.json has the whole texts.
LONGEST_LINE, LONGEST_SCRIPT = 300, 2000


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    url: str
    state: str
    created: str
    # The verdict, or else "pending" or "error".
    status: str
    action: Action = ""
    # The failure, or why there is none to show.
    detail: str = ""
    last_good: str = ""
    first_bad: str = ""
    last_bad: str = ""
    first_without: str = ""
    # Each as version and outcome.
    runs: tuple[tuple[str, str], ...] = ()
    workarounds: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    script: str = ""
    # Rows with the same number showed the same failure.
    group: int | None = None


def row_of(record: Record) -> Row:
    finding = record.finding
    about = (
        _line(record.key),
        _line(record.title),
        record.url if record.url and record.url.startswith(("https://", "http://")) else "",
        record.state,
        str(record.created or ""),
    )
    if record.error or finding is None:
        return Row(*about, "error" if record.error else "pending", detail=_line(record.error or ""))
    told, came, went = headline_of(finding), finding.introduced, finding.gone
    obstacle, witness = finding.obstacle, told.witness
    detail = f"{obstacle.kind}: {obstacle.subject}" if obstacle else witness and witness.summary
    bugs = (f"Bug {at}, {bug.verdict}: {bug.title}" for at, bug in enumerate(finding.bugs, 1))
    local = (f"Local build {run.torch}: {run.outcome}" for run in finding.local_runs)
    return Row(
        *about,
        finding.verdict,
        _action(finding, told) if record.state == "open" else "",
        _line(detail or ""),
        last_good=came.last_good if came else "",
        first_bad=came.first_bad if came else "",
        last_bad=went.last_bad if went else "",
        first_without=went.first_without if went else "",
        runs=tuple((run.torch, run.outcome) for run in told.runs),
        workarounds=tuple(_line(one.title) for one in finding.workarounds if one.verified),
        notes=tuple(map(_line, (*bugs, *local, *finding.notes))),
        script=cut_middle(printable(finding.script or ""), LONGEST_SCRIPT),
    )


def _action(finding: Finding, told: Headline) -> Action:
    if not _speaks_of_today(finding, told):
        return ""
    if finding.verdict == "reproduced" and not told.intended:
        return "regression" if finding.introduced else "still failing"
    return "probably fixed" if finding.verdict == "fixed" else ""


def _speaks_of_today(finding: Finding, told: Headline) -> bool:
    """A broken nightly must not empty the page: the latest release then stands in for it."""
    if told.unjudged and finding.options.versions:
        return False
    return finding.latest_tried and all(is_nightly(run.torch) for run in told.unjudged)


def _line(text: str) -> str:
    return one_line(text, LONGEST_LINE)
