"""Plans the next probes of an inquiry."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from torch_repro.checks.obstacles import lacks_api
from torch_repro.model.case import Case, History, Probe, Step
from torch_repro.model.finding import JUDGED
from torch_repro.model.options import NEWEST_PYTHON
from torch_repro.search import first_builds
from torch_repro.search.bisection import Boundary
from torch_repro.search.boundaries import came_in, main_change, went_away, within
from torch_repro.search.evidence import Evidence, Pair, evidence_of
from torch_repro.search.repeats import repeats_of_end
from torch_repro.search.runs import is_unseedable
from torch_repro.source.traits import allocates

# Each further script costs a run on the reporter's builds, and a spread costs four installs.
MOST_CANDIDATES, MOST_SPREAD = 4, 2
# If this many of the newest lines cannot judge the script, the cause is not their own.
MOST_STEPS_BACK = 3
# What stops the reporter's builds and the newest alike would stop the others too.
EVERYWHERE = {"hardware", "network", "missing_file", "undefined_name", "sandbox", "limit"}


def evidence_by_script(case: Case, history: History) -> list[Evidence]:
    runnable = [at for at, repro in case.repros.items() if not repro.obstacle]
    return [evidence_of(case, history, candidate) for candidate in runnable[:MOST_CANDIDATES]]


def with_failure(scripts: Iterable[Evidence]) -> Evidence | None:
    return next((evidence for evidence in scripts if evidence.having("same_failure")), None)


def next_step(case: Case, history: History) -> Step | None:
    """The bugs of a report are searched side by side."""
    cases = case.for_each_bug()
    scripts = [evidence_by_script(one, history) for one in cases]
    is_seen = any(map(with_failure, scripts))
    steps = [_step(*pair, history, is_seen) for pair in zip(cases, scripts, strict=True)]
    if not (wanted := [step for step in steps if step]):
        return None
    probes = [probe for step in wanted for probe in step.probes]
    return replace(wanted[0], probes=probes, later=sum(step.later for step in wanted))


def _step(case: Case, scripts: list[Evidence], history: History, any_is_seen: bool) -> Step | None:
    shown = with_failure(scripts)
    controls = [probe for one in ([shown] if shown else scripts) for probe in one.wanted]
    steps = chain(
        [Step("making control runs", controls, later=8)],
        _steps_to_find_ranges(case, shown)
        if shown
        else _steps_to_find_failure(case, scripts, any_is_seen),
        *(_steps_for_changes(one) for one in ([shown] if shown else scripts[:1])),
    )
    for step in steps:
        if probes := [probe for probe in dict.fromkeys(step.probes) if probe not in history]:
            return replace(step, probes=probes)
    return None


def _steps_for_changes(evidence: Evidence) -> Iterator[Step]:
    case, main = evidence.case, main_change(evidence)
    # Noise in the output shows on any build, and must not cost a bisection.
    is_known = any(probe.repeat == 1 for probe in evidence.judgements)
    yield Step("ruling out noise", noise_probes(evidence, main) if main and not is_known else [])
    if main and case.options.bisect and (found := within(evidence, main)).next_item:
        yield Step(
            "bisecting a change", _probes(case, evidence, [found.next_item]), found.steps_left
        )
    probes = [probe for pair in evidence.changes for probe in noise_probes(evidence, pair)]
    for build in (main.before, main.after) if main else ():
        probes += _probes(case, evidence, [build], evidence.attempts_to_fail)
    yield Step("confirming a change", probes)


def noise_probes(evidence: Evidence, pair: Pair) -> list[Probe]:
    """The repeats that it takes to believe in a change of output, and that were not made."""
    case, ends = evidence.case, (pair.before, pair.after)
    probes = _probes(case, evidence, ends, 2)
    if allocates(case.reading.candidates[evidence.candidate].script):
        probes += [replace(probe, mode="filled", repeat=probe.repeat + 1) for probe in probes]
    return [one for one in probes if pair.difference.is_only_output and one not in evidence.history]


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
    probe = evidence.case.probe(evidence.candidate, boundary.last_yes)
    return replace(probe, python=other.python) if bad.python != other.python else None


def _probes(case: Case, evidence: Evidence, versions: Iterable[str], times: int = 1) -> list[Probe]:
    return [
        case.probe(evidence.candidate, version, repeat)
        for version in versions
        for repeat in range(times)
    ]


def _repeats(evidence: Evidence, builds: Iterable[str]) -> list[Probe]:
    return [probe for build in builds for probe in repeats_of_end(evidence, build)]


def _steps_to_find_failure(
    case: Case, scripts: list[Evidence], any_is_seen: bool
) -> Iterator[Step]:
    home = first_builds.home_builds(case)
    for evidence in scripts:
        versions = first_builds.first_builds(case) if evidence is scripts[0] else home
        yield Step("looking for the failure", _probes(case, evidence, versions), later=8)
    for evidence in scripts[:1]:
        passing = [build for build in evidence.having("passes") if build in home]
        yield Step("repeating", _repeats(evidence, passing), later=4)
    if case.options.bisect and not any_is_seen and case.bug < MOST_SPREAD:
        for evidence in filter(lambda one: _worth_spreading(case, one), scripts[:MOST_SPREAD]):
            spread = first_builds.spread_builds(case)
            # The inner ones first. Once the failure shows, the bisection chooses better.
            for builds in (spread[1:-1], spread):
                yield Step("looking on other releases", _probes(case, evidence, builds))


def _worth_spreading(case: Case, evidence: Evidence) -> bool:
    claim, repro = case.claim, case.reading.candidates[evidence.candidate]
    judgements = [run.judgement for run in evidence.runs.values()]
    if repro.test or all(one.obstacle and one.obstacle.kind in EVERYWHERE for one in judgements):
        return False
    # Away from the reporter's build, only a failure that the report describes can be recognised.
    quoted = (claim.errors, claim.warnings, *dict(claim.graph_break or {}).values())
    described = any(quoted) or claim.crash_signal or claim.hangs or claim.wrong_result
    removed = repro.role.said_to_fail and any(
        one.error and lacks_api(one.error) for one in judgements
    )
    return bool(described or removed) and repro.traits.exercises


def _steps_to_find_ranges(case: Case, evidence: Evidence) -> Iterator[Step]:
    boundaries = [came_in(case, evidence), went_away(case, evidence)]
    middles = [boundary.next_item for boundary in boundaries if boundary.next_item]
    first = _probes(case, evidence, first_builds.first_builds(case))
    yield Step("looking for the failure", first, later=8)
    if case.options.bisect:
        newest = [*first_builds.newest_builds(case), *_newest_that_can_judge(case, evidence)]
        yield Step("trying the newest builds", _probes(case, evidence, newest), later=8)
    last = [
        build for build in evidence.having(*JUDGED)[-1:] if evidence.runs[build].outcome == "passes"
    ]
    # Where a pass has turned out to be luck, no other may steer the bisection unrepeated.
    is_lucky = any(run.probe.mode != "as_written" for run in evidence.runs.values())
    last += [one.first_no for one in boundaries if one.first_no and is_lucky]
    yield Step("repeating a pass", _repeats(evidence, last), later=8)
    if case.options.bisect:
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
    ends = [end for one in closed for end in (one.last_yes, one.first_no) if end]
    if is_unseedable(case, evidence.candidate):
        ends.append(evidence.having("same_failure")[-1])
    controls = filter(None, (python_control(evidence, boundary) for boundary in closed))
    probes = [*_repeats(evidence, ends), *controls]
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
