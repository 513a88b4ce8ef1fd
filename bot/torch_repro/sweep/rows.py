"""A record as the page and the CSV show it. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from torch_repro.model.axis import is_nightly
from torch_repro.model.finding import Commits, Finding, FoundCommit
from torch_repro.model.headline import Headline, headline_of
from torch_repro.model.subject import searched_library, subject_ranges, subject_runs
from torch_repro.sweep.model import Record
from torch_repro.util.text import cut_middle, one_line, printable

Action = Literal["probably fixed", "regression", "still failing", ""]

# These keep the page under about 4 kB a report. findings.json has the whole texts.
LONGEST_LINE, LONGEST_SCRIPT = 300, 2000
UNITS = {"own_timing": "s", "own_number": "", "work_time": "s", "peak_memory": "MB"}


@dataclass(frozen=True)
class RowCommit:
    sha: str
    # "#107403", or else the short hash.
    name: str
    title: str
    url: str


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
    # Whose versions and commits these are: torch's or a library's. Empty if nothing ran.
    subject: str = ""
    # Only commits that runs have proved.
    broken_by: RowCommit | None = None
    fixed_by: RowCommit | None = None
    # For a complaint about speed or memory: each version with its median, and the unit of those.
    measured: tuple[tuple[str, float], ...] = ()
    unit: str = ""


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
    library, commits = searched_library(finding), finding.commits
    finding = _in_versions_of_subject(finding)
    told, came, went = headline_of(finding), finding.introduced, finding.gone
    obstacle, witness = finding.obstacle, told.witness
    detail = f"{obstacle.kind}: {obstacle.subject}" if obstacle else witness and witness.summary
    bugs = (f"Bug {at}, {bug.verdict}: {bug.title}" for at, bug in enumerate(finding.bugs, 1))
    local = (f"Local build {run.torch}: {run.outcome}" for run in finding.local_runs)
    measured = [(run.torch, run.measurement) for run in told.runs if run.measurement]
    held = [f"Run on torch {library.torch}"] if library else []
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
        notes=tuple(map(_line, (*held, *bugs, *local, *_suspects(commits), *finding.notes))),
        subject=library.name if library else "torch" if finding.runs else "",
        broken_by=_proved(commits.introduced, commits),
        fixed_by=_proved(commits.gone, commits),
        measured=tuple((version, one.median) for version, one in measured),
        unit=UNITS[measured[-1][1].kind] if measured else "",
        script=cut_middle(printable(finding.script or ""), LONGEST_SCRIPT),
    )


def _in_versions_of_subject(finding: Finding) -> Finding:
    came, went = subject_ranges(finding)
    runs = tuple(run.but(torch=name) for name, run in subject_runs(finding))
    return finding.model_copy(update={"runs": runs, "introduced": came, "gone": went})


def _proved(commit: FoundCommit | None, commits: Commits) -> RowCommit | None:
    if commit is None or commit.proof != "run":
        return None
    path = f"pull/{commit.pull}" if commit.pull else f"commit/{commit.sha}"
    url = f"https://github.com/{commits.repository}/{path}" if commits.repository else ""
    return RowCommit(commit.sha, _name(commit), _line(commit.title), url)


def _suspects(commits: Commits) -> Iterator[str]:
    for verb, commit in (("broken", commits.introduced), ("fixed", commits.gone)):
        if commit and commit.proof == "suspect":
            yield f"Perhaps {verb} by {_name(commit)} ({commit.title}), which no run has proved"


def _name(commit: FoundCommit) -> str:
    return f"#{commit.pull}" if commit.pull else commit.sha[:7]


def _action(finding: Finding, told: Headline) -> Action:
    if not _newest_was_judged(finding, told):
        return ""
    if finding.verdict == "reproduced" and not told.intended:
        return "regression" if finding.introduced else "still failing"
    return "probably fixed" if finding.verdict == "fixed" else ""


def _newest_was_judged(finding: Finding, told: Headline) -> bool:
    """A broken nightly must not empty the page: the latest release then stands in for it."""
    if told.unjudged and finding.options.versions:
        return False
    return finding.latest_tried and all(is_nightly(run.torch) for run in told.unjudged)


def _line(text: str) -> str:
    return one_line(text, LONGEST_LINE)
