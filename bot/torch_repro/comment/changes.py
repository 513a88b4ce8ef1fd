"""What the comment says of builds that behave differently."""

from dataclasses import dataclass

from packaging.version import Version

from torch_repro.model.axis import as_version
from torch_repro.model.finding import Change, Finding, Outcome, ShownBehaviour
from torch_repro.model.library import build_words, is_checkout
from torch_repro.model.subject import headline_of, searched_library

# A text of this length is quicker to read again than to look up.
SHORT = 20
MARKS: dict[Outcome | None, str] = {"same_failure": "❌", "passes": "✅"}


@dataclass(frozen=True)
class Side:
    behaviour: ShownBehaviour
    outcome: Outcome | None
    mark: str
    # An earlier build of the table, whose cell says it all.
    same_as: str | None


@dataclass(frozen=True)
class ChangeRow:
    change: Change
    sides: list[Side]
    has_failure: bool
    # The output that differs, if any does. Where nothing else does, the table has no row.
    diff: str
    is_only_output: bool

    @property
    def is_aside(self) -> bool:
        """The failure is known, and both sides stand alike to it."""
        return bool(self.sides[0].mark) and self.sides[0].mark == self.sides[1].mark


@dataclass(frozen=True)
class Answer:
    """The command that calls one side of a change the bug."""

    bad: str
    command: str
    flags: str


def change_rows(finding: Finding) -> list[ChangeRow]:
    outcomes = {run.torch: run.outcome for run in headline_of(finding).runs}
    # A pass says nothing while no build fails.
    marks = MARKS if "same_failure" in outcomes.values() else {}
    rows: list[ChangeRow] = []
    told: dict[ShownBehaviour, str] = {}
    for change in finding.changes:
        ends = {change.before: change.behaviour_before, change.after: change.behaviour_after}
        sides = [
            Side(did, outcomes.get(build), marks.get(outcomes.get(build), ""), told.get(did))
            for build, did in ends.items()
        ]
        has_failure = any(side.outcome == "same_failure" for side in sides)
        is_only_output = bool(change.lines) and all(did.kind == "prints" for did in ends.values())
        rows.append(ChangeRow(change, sides, has_failure, _diff(change, sides), is_only_output))
        told = {did: build for build, did in ends.items() if len(did.text) > SHORT} | told
    return rows


def _diff(change: Change, sides: list[Side]) -> str:
    rows = [f"--- {change.before} {sides[0].mark}", f"+++ {change.after} {sides[1].mark}"]
    for changed in change.lines:
        rows.append(f"@@ line {changed.line} @@" if changed.line else "@@ other output @@")
        rows += [
            *(f"- {text}" for text in changed.output_before),
            *(f"+ {text}" for text in changed.output_after),
        ]
    return "\n".join(map(str.rstrip, rows)) if change.lines else ""


def answer_to(finding: Finding) -> Answer | None:
    """For the first change after the reporter's build, or else the last before it."""
    library = searched_library(finding)
    reported = as_version(library.reported if library else finding.reported_torch)
    changes = [one for one in finding.changes if not is_checkout(one.after)]
    if not changes:
        return None
    later = [
        one for one in changes if reported and Version(reported.base_version) < Version(one.after)
    ]
    bad, good = (
        (later[0].before, later[0].after) if later else (changes[-1].after, changes[-1].before)
    )
    return Answer(
        build_words(library.name, bad) if library else bad,
        f"/repro bad={bad} good={good}",
        f"--bad {bad} --good {good}",
    )
