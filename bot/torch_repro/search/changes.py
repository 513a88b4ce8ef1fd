"""Bisects every difference between two builds, and lists them, whatever the verdict is."""

from collections.abc import Iterator

from torch_repro.model.case import Case, Step
from torch_repro.model.finding import Change, Finding, ShownBehaviour
from torch_repro.search.boundaries import came_in, search_builds, went_away
from torch_repro.search.controls import Control, control_at, controls_of
from torch_repro.search.evidence import Evidence, judge_probe
from torch_repro.search.first_builds import in_range, reporters_builds
from torch_repro.search.known_failure import KnownFailure
from torch_repro.search.naming import as_failure, can_be_answered
from torch_repro.search.observed import Observed, Pair
from torch_repro.search.ranges import Ranges, untried_between
from torch_repro.search.runs import JudgedRun, sum_up

# Each costs several installs, and a script that prints a graph differs on every build.
MOST_BISECTED = 3


def steps_for_changes(evidence: Evidence) -> Iterator[Step]:
    observed = evidence.observed
    case, pairs = observed.case, _nearest_first(observed)
    # Noise in the output shows on any build, and must not cost a bisection.
    unproven = [one for one in pairs if one.difference.lines and not observed.has_twins]
    yield Step("ruling out noise", [probe for one in unproven[:1] for probe in one.unconfirmed])
    own = [one for one in pairs if {one.before, one.after} not in _ends(evidence)]
    if case.options.bisect:
        builds = case.axis.ordered([*in_range(case), *evidence.runs])
        answers = dict[str, bool | None].fromkeys(evidence.runs)
        found = [
            search_builds(
                case,
                builds[builds.index(one.before) : builds.index(one.after) + 1],
                builds,
                answers | dict.fromkeys(observed.behaviours, True) | {one.after: False},
            )
            for one in own[:MOST_BISECTED]
        ]
        middles = [case.probe(evidence.candidate, one.next_item) for one in found if one.next_item]
        yield Step("bisecting another change", middles, sum(one.steps_left for one in found))
    yield Step("confirming a change", [probe for one in pairs for probe in one.unconfirmed])
    controls = (_control(observed, one) for one in own)
    wanted = [run.wanted for one in controls if one for run in one.runs if run.wanted]
    yield Step("changing one thing at a time", wanted)


def changes_of(evidence: Evidence, ranges: Ranges) -> tuple[Change, ...]:
    """The ends of the failure's ranges are among them, even where only its check can see it."""
    observed, runs = evidence.observed, evidence.runs
    case, place = observed.case, observed.case.axis.build
    controls = {frozenset((one.bad, one.other)): one for one in controls_of(case, observed.history)}
    sides = {
        (one.before, one.after): (one.difference.first, one.difference.second)
        for one in observed.pairs
        if not (one.difference.lines and one.unconfirmed)
    }
    for (_, before), (_, after) in filter(None, (ranges.introduced, ranges.gone)):
        if not any(place(before) <= place(a) and place(b) <= place(after) for a, b in sides):
            sides[before, after] = _judged(runs[before]), _judged(runs[after])
    pairs, found = {(one.before, one.after): one for one in observed.pairs}, []
    for (before, after), (first, second) in sorted(sides.items(), key=lambda one: place(one[0][0])):
        is_own = {before, after} not in _ends(evidence)
        control = (
            _control(observed, pairs[before, after])
            if is_own
            else controls.get(frozenset((before, after)))
        )
        moved = tuple(control.moved) if control else ()
        python = ("Python",) * (
            is_own and runs[before].attempt.python != runs[after].attempt.python
        )
        change = Change(
            before=before,
            after=after,
            behaviour_before=first,
            behaviour_after=second,
            untried=untried_between(case, before, after),
            due_to=moved if control and control.cause == "libraries" else (),
            also_changed=python + (moved if control and control.cause == "unknown" else ()),
        )
        found.append(change)
    return tuple(found)


def with_question(finding: Finding, case: Case) -> Finding:
    """Where no run could be called the failure, a person can still say which side it is."""
    is_unnamed = finding.verdict == "inconclusive" and not any(run.failures for run in finding.runs)
    in_output = [one.behaviour_after.kind == "prints" for one in finding.changes]
    is_open = is_unnamed and in_output and can_be_answered(case.claim, any(in_output))
    return finding.but(question="which_side") if is_open else finding


def failure_of_change(observed: Observed, bad: str, good: str) -> KnownFailure:
    """One side as if it were the bug, for all that works on a failure."""
    case, history = observed.case, observed.history
    confirmed = as_failure(observed, bad, good, is_right=True)
    probes = {
        build: case.probe(observed.candidate, build) for build in case.axis.ordered((bad, good))
    }
    judgements = {probe: judge_probe(case, history, probe, confirmed) for probe in probes.values()}
    runs = {build: sum_up({probe: judgements[probe]}, history) for build, probe in probes.items()}
    return KnownFailure(case, Evidence(observed, runs, judgements), bad)


def _control(observed: Observed, pair: Pair) -> Control | None:
    failure = failure_of_change(observed, pair.after, pair.before)
    return control_at(failure, observed.history, "introduced", pair.after, pair.before)


def _ends(evidence: Evidence) -> list[set[str | None]]:
    """Those of the reported failure, which its own search has narrowed."""
    searches = (came_in, went_away) if evidence.having("same_failure") else ()
    found = (search(evidence.observed.case, evidence) for search in searches)
    return [{one.last_yes, one.first_no} for one in found]


def _nearest_first(observed: Observed) -> list[Pair]:
    """To the reporter's build, and the newer of two that are as near."""
    builds = observed.case.axis.ordered([*observed.behaviours, *reporters_builds(observed.case)])
    home = max(map(builds.index, reporters_builds(observed.case)), default=len(builds))
    return sorted(observed.pairs, key=lambda one: abs(builds.index(one.before) - home + 0.4))


def _judged(run: JudgedRun) -> ShownBehaviour:
    summary = run.judgement.summary
    return (
        ShownBehaviour(kind="shows", text=summary) if summary else ShownBehaviour(kind="finishes")
    )
