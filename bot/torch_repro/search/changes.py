"""Lists the builds that behave differently, whatever the verdict is."""

from torch_repro.checks.comparison import only_in, shown_sides
from torch_repro.checks.excerpts import one_line
from torch_repro.model.case import Case
from torch_repro.model.finding import Change, ChangedLine, Finding
from torch_repro.search.controls import Control, controls_of
from torch_repro.search.evidence import Evidence, Pair
from torch_repro.search.planning import noise_probes
from torch_repro.search.ranges import Ranges, untried_between

MOST_LINES, MOST_OF_A_LINE = 6, 5


def changes_of(evidence: Evidence, ranges: Ranges) -> tuple[Change, ...]:
    """The ends of a range are among them, even where only a measurement tells the two apart."""
    case, place = evidence.case, evidence.case.axis.build
    pairs = (pair for pair in evidence.changes if not noise_probes(evidence, pair))
    found = [_change(evidence, pair) for pair in pairs]
    for (_, before), (_, after) in filter(None, (ranges.introduced, ranges.gone)):
        if not any(place(before) <= place(one.before) < place(after) for one in found):
            first, second = (evidence.runs[build].shown for build in (before, after))
            found.append(
                Change(before=before, after=after, behaviour_before=first, behaviour_after=second)
            )
    controls = {frozenset((one.bad, one.other)): one for one in controls_of(case, evidence.history)}
    return tuple(
        _with_what_moved(evidence, change, controls.get(frozenset((change.before, change.after))))
        for change in sorted(found, key=lambda change: place(change.before))
    )


def _change(evidence: Evidence, pair: Pair) -> Change:
    a, b = map(evidence.behaviour, (pair.before, pair.after))
    first = evidence.complaint.lines if evidence.complaint else []
    before, after = shown_sides(pair.difference, a, b, first)

    def changed(line: int) -> ChangedLine:
        x, y = (behaviour.output.get(line, "") for behaviour in (a, b))
        old, new = ((*map(one_line, only_in(*both)[:MOST_OF_A_LINE]),) for both in ((x, y), (y, x)))
        return ChangedLine(line=line or None, output_before=old, output_after=new)

    lines = sorted(pair.difference.lines, key=lambda line: (line not in first, not line, line))
    # What only one side got to print is no more than its error says.
    lines = [
        one
        for one in lines
        if pair.difference.is_only_output or (one in a.output and one in b.output)
    ]
    return Change(
        before=pair.before,
        after=pair.after,
        behaviour_before=before,
        behaviour_after=after,
        lines=(*map(changed, lines[:MOST_LINES]),),
    )


def _with_what_moved(evidence: Evidence, change: Change, control: Control | None) -> Change:
    a, b = (evidence.runs[build].attempt for build in (change.before, change.after))
    libraries = a.libraries.items() - b.libraries.items()
    moved = ["Python"] * (a.python != b.python) + sorted(name for name, _ in libraries)
    is_end = any(evidence.runs[build].failures for build in (change.before, change.after))
    is_cleared = control.cause != "unknown" if control else is_end
    return change.but(
        untried=untried_between(evidence.case, change.before, change.after),
        due_to=(*control.moved,) if control and control.cause == "libraries" else (),
        also_changed=(
            *(one for one in moved if not is_cleared and one != evidence.case.axis.subject),
        ),
    )


def with_question(finding: Finding, case: Case) -> Finding:
    """Where no run could be called the failure, a person can still say which side it is."""
    is_unnamed = finding.verdict == "inconclusive" and not any(run.failures for run in finding.runs)
    can_be_picked = any(
        case.claim.may_mean_values or change.behaviour_after.kind != "prints"
        for change in finding.changes
    )
    return finding.but(question="which_side") if is_unnamed and can_be_picked else finding
