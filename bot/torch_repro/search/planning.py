"""Plans the next probes of an inquiry."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from torch_repro.model.case import Case, History, Probe, Step
from torch_repro.model.finding import JUDGED
from torch_repro.model.options import NEWEST_PYTHON
from torch_repro.search import first_builds
from torch_repro.search.bisection import Boundary
from torch_repro.search.boundaries import came_in, went_away
from torch_repro.search.evidence import Evidence, attempts_to_fail, attempts_to_pass, evidence_of
from torch_repro.search.runs import MOST_ATTEMPTS, STEADY, UNSEEDABLE, is_unseedable

# Each further script costs a run on the reporter's builds, and a spread costs four installs.
MOST_CANDIDATES, MOST_SPREAD = 4, 2
# If this many of the newest lines cannot judge the script, the cause is not their own.
MOST_STEPS_BACK = 3
# What stops the reporter's builds and the newest alike would stop the others too.
EVERYWHERE = {"hardware", "network", "missing_file", "undefined_name", "sandbox", "limit"}


def evidence_by_script(case: Case, history: History) -> list[Evidence]:
    runnable = [at for at, repro in case.repros.items() if not repro.obstacle]
    return [evidence_of(case, history, candidate) for candidate in runnable[:MOST_CANDIDATES]]


def with_failure(weighed: Iterable[Evidence]) -> Evidence | None:
    return next((evidence for evidence in weighed if evidence.having("same_failure")), None)


def next_step(case: Case, history: History) -> Step | None:
    """The bugs of a report are searched side by side."""
    cases = case.for_each_bug()
    weighed = [evidence_by_script(one, history) for one in cases]
    is_seen = any(map(with_failure, weighed))
    steps = [_step(*pair, history, is_seen) for pair in zip(cases, weighed, strict=True)]
    if not (wanted := [step for step in steps if step]):
        return None
    probes = [probe for step in wanted for probe in step.probes]
    return replace(wanted[0], probes=probes, later=sum(step.later for step in wanted))


def _step(case: Case, weighed: list[Evidence], history: History, any_is_seen: bool) -> Step | None:
    shown = with_failure(weighed)
    steps = (
        _steps_to_find_ranges(case, shown)
        if shown
        else _steps_to_find_failure(case, weighed, any_is_seen)
    )
    eager = Step("comparing with compilation off", _eager_probes([shown] if shown else weighed))
    turns = [one.next_sample for one in ([shown] if shown else weighed) if one.next_sample]
    noise = [probe for one in ([shown] if shown else weighed) for probe in one.unconfirmed]
    first = [
        eager,
        Step("comparing with float64", _float64_probes([shown] if shown else weighed)),
        Step("ruling out noise", noise),
        Step("comparing with an older build", turns[:1], 12),
    ]
    for step in chain(first, steps):
        if probes := [probe for probe in dict.fromkeys(step.probes) if probe not in history]:
            return replace(step, probes=probes)
    return None


def python_check(case: Case, evidence: Evidence) -> Probe | None:
    """Before "fixed" is said: the newest build that passes, on the Python that may matter.

    Dynamo works on bytecode, so a fix can hold for one Python and not for the next.
    """
    judged, repro = evidence.having(*JUDGED)[-1], case.reading.candidates[evidence.candidate]
    run, reported = evidence.runs[judged], case.reading.reporter.python
    if run.outcome != "passes" or case.options.python or not repro.traits.compiles:
        return None
    # A known Python was already used wherever the build has it.
    return (
        None if reported else replace(case.probe(evidence.candidate, judged), python=NEWEST_PYTHON)
    )


def python_control(evidence: Evidence, boundary: Boundary) -> Probe | None:
    """Where a range's ends ran on different Pythons: the failing build on the other's Python."""
    if boundary.first_no is None:
        return None
    bad, other = (evidence.runs[end].attempt for end in (boundary.last_yes, boundary.first_no))
    probes = (probe for probe in evidence.judgements if boundary.last_yes in probe.builds.values())
    differs = bad.python != other.python
    return replace(next(probes), repeat=0, python=other.python) if differs else None


def _eager_probes(weighed: Iterable[Evidence]) -> list[Probe]:
    return [
        replace(probe, mode="eager", repeat=repeat)
        for evidence in weighed
        for probe, judgement in evidence.judgements.items()
        for repeat in range(judgement.eager_runs)
    ]


def _float64_probes(weighed: Iterable[Evidence]) -> list[Probe]:
    """One at a time, since builds that give the same numbers share it."""
    wanting = (probe for one in weighed for probe, it in one.judgements.items() if it.wants_float64)
    return [replace(probe, mode="float64", repeat=0) for probe in wanting][-1:]


def _probes(case: Case, evidence: Evidence, versions: Iterable[str], times: int = 1) -> list[Probe]:
    return [
        case.probe(evidence.candidate, version, repeat)
        for version in versions
        for repeat in range(times)
    ]


def _steps_to_find_failure(
    case: Case, weighed: list[Evidence], any_is_seen: bool
) -> Iterator[Step]:
    home = first_builds.home_builds(case)
    for evidence in weighed:
        versions = first_builds.first_builds(case) if evidence is weighed[0] else home
        yield Step("looking for the failure", _probes(case, evidence, versions), later=8)
    for evidence in weighed[:1]:
        unseedable = is_unseedable(case, evidence.candidate)
        passing = [version for version in evidence.having("passes") if version in home]
        times = UNSEEDABLE if unseedable else STEADY
        yield Step("repeating", _probes(case, evidence, passing, times), later=4)
    if case.options.bisect and not any_is_seen and case.bug < MOST_SPREAD:
        for evidence in filter(lambda one: _worth_spreading(case, one), weighed[:MOST_SPREAD]):
            yield Step(
                "looking on other releases",
                _probes(case, evidence, first_builds.spread_builds(case)),
            )


def _worth_spreading(case: Case, evidence: Evidence) -> bool:
    claim, repro = case.claim, case.reading.candidates[evidence.candidate]
    judgements = [judged_run.judgement for judged_run in evidence.runs.values()]
    if all(one.obstacle and one.obstacle.kind in EVERYWHERE for one in judgements):
        return False
    # Away from the reporter's build, only a failure that the report describes can be recognised.
    quoted = (claim.errors, claim.warnings, *dict(claim.graph_break or {}).values())
    described = any(quoted) or claim.crash_signal or claim.hangs or claim.wrong_result
    removed = repro.role.said_to_fail and any(judgement.missing_api for judgement in judgements)
    return bool(described or removed) and repro.traits.exercises


def _steps_to_find_ranges(case: Case, evidence: Evidence) -> Iterator[Step]:
    boundaries = [came_in(case, evidence), went_away(case, evidence)]
    middles = [boundary.next_item for boundary in boundaries if boundary.next_item]
    # Without a guess, the first builds still decide where the middle is.
    guessed = middles[:1] if case.options.bisect and case.hints.guesses.came else []
    first = _probes(case, evidence, first_builds.first_builds(case))
    yield Step("looking for the failure", first, 8, (*_probes(case, evidence, guessed),))
    if case.options.bisect:
        newest = [*first_builds.newest_builds(case), *_newest_that_can_judge(case, evidence)]
        yield Step("trying the newest builds", _probes(case, evidence, newest), later=8)
        if not boundaries[0].first_no:
            older = [
                one
                for one in first_builds.said_to_work(case)
                if case.axis.build(one) < case.axis.build(boundaries[0].last_yes)
            ]
            yield Step("trying the build that is said to work", _probes(case, evidence, older), 6)
        later = sum(boundary.steps_left + 2 for boundary in boundaries if boundary.steps_left)
        likely = [item for boundary in boundaries for item in boundary.then]
        yield Step(
            "bisecting",
            _probes(case, evidence, middles),
            later,
            (*_probes(case, evidence, likely),),
        )

    closed = [boundary for boundary in boundaries if boundary.first_no]
    failing = [boundary.last_yes for boundary in closed]
    if is_unseedable(case, evidence.candidate):
        failing.append(evidence.having("same_failure")[-1])
    to_fail, to_pass = (count(case, evidence) for count in (attempts_to_fail, attempts_to_pass))
    without = [boundary.first_no for boundary in closed if boundary.first_no]
    # Two at a time, since the first failure makes the rest needless.
    made = min((evidence.runs[version].made for version in without), default=0)
    times = min(to_pass, made + 2) if to_pass <= MOST_ATTEMPTS else STEADY
    controls = filter(None, (python_control(evidence, boundary) for boundary in closed))
    probes = [
        *_probes(case, evidence, failing, to_fail),
        *_probes(case, evidence, without, times),
        *controls,
    ]
    yield Step("confirming the range", probes)
    if check := python_check(case, evidence):
        yield Step("trying the newest Python", [check])


def _newest_that_can_judge(case: Case, evidence: Evidence) -> list[str]:
    wanted = []
    for head in reversed(case.axis.line_heads(first_builds.in_range(case))[-MOST_STEPS_BACK:]):
        wanted.append(head)
        if head not in evidence.runs or evidence.runs[head].outcome in JUDGED:
            break
    return wanted
