"""The probes that an inquiry wants next."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from torch_repro.inquiry import repeats, starting
from torch_repro.inquiry.boundaries import JUDGED, came_in, went_away
from torch_repro.inquiry.evidence import Evidence, weigh
from torch_repro.inquiry.model import Case, History, Probe
from torch_repro.inquiry.search import Bracket
from torch_repro.versions import line_heads

# Each further script costs a run on the reporter's builds, and a spread costs four installs.
MOST_CANDIDATES, MOST_SPREAD = 4, 2
# If this many of the newest lines cannot judge the script, the cause is not their own.
MOST_STEPS_BACK = 3
# What stops the reporter's builds and the newest alike would stop the others too.
EVERYWHERE = {"hardware", "network", "missing_file", "undefined_name", "sandbox", "limit"}


@dataclass(frozen=True)
class Step:
    purpose: str
    probes: list[Probe]
    # An estimate of the probes that will follow these.
    later: int = 0
    # Probes that the next step may have, the likelier first.
    likely: tuple[Probe, ...] = ()


def weigh_all(case: Case, history: History) -> list[Evidence]:
    runnable = [at for at, repro in enumerate(case.reading.candidates) if not repro.obstacle]
    return [weigh(case, history, candidate) for candidate in runnable[:MOST_CANDIDATES]]


def showing(weighed: Iterable[Evidence]) -> Evidence | None:
    return next((evidence for evidence in weighed if evidence.having("same_failure")), None)


def next_step(case: Case, history: History) -> Step | None:
    weighed = weigh_all(case, history)
    shown = showing(weighed)
    steps = _pinning_down(case, shown) if shown else _looking(case, weighed)
    eager = Step("comparing with compilation off", _eager_probes([shown] if shown else weighed))
    for step in (eager, *steps):
        if probes := [probe for probe in dict.fromkeys(step.probes) if probe not in history]:
            return replace(step, probes=probes)
    return None


def python_control(evidence: Evidence, bracket: Bracket) -> Probe | None:
    """Where a range's ends ran on different Pythons: the failing build on the other's Python."""
    if bracket.first_no is None:
        return None
    bad, other = (evidence.standings[end].attempt for end in (bracket.last_yes, bracket.first_no))
    differs = bad.python != other.python
    return Probe(evidence.candidate, bracket.last_yes, python=other.python) if differs else None


def _eager_probes(weighed: Iterable[Evidence]) -> list[Probe]:
    return [
        replace(probe, mode="eager", repeat=repeat)
        for evidence in weighed
        for probe, judgement in evidence.judgements.items()
        for repeat in range(judgement.eager_runs)
    ]


def _probes(evidence: Evidence, versions: Iterable[str], times: int = 1) -> list[Probe]:
    return [
        Probe(evidence.candidate, version, repeat)
        for version in versions
        for repeat in range(times)
    ]


def _looking(case: Case, weighed: list[Evidence]) -> Iterator[Step]:
    home = starting.home_builds(case)
    for evidence in weighed:
        versions = starting.first_builds(case) if evidence is weighed[0] else home
        yield Step("looking for the failure", _probes(evidence, versions), later=8)
    for evidence in weighed[:1]:
        chancy = repeats.is_chancy(case, evidence.candidate)
        passing = [version for version in evidence.having("passes") if version in home]
        times = repeats.CHANCY if chancy else repeats.STEADY
        yield Step("repeating", _probes(evidence, passing, times), later=4)
    if case.options.bisect:
        for evidence in filter(lambda one: _worth_spreading(case, one), weighed[:MOST_SPREAD]):
            yield Step("looking on other releases", _probes(evidence, starting.spread_builds(case)))


def _worth_spreading(case: Case, evidence: Evidence) -> bool:
    claim, repro = case.reading.claim, case.reading.candidates[evidence.candidate]
    judgements = [standing.judgement for standing in evidence.standings.values()]
    if all(one.obstacle and one.obstacle.kind in EVERYWHERE for one in judgements):
        return False
    # Away from the reporter's build, only a failure that the report describes can be recognised.
    quoted = (claim.errors, claim.warnings, claim.graph_break_reasons, claim.graph_break_lines)
    described = any(quoted) or claim.crash_signal or claim.hangs or claim.wrong_result
    removed = repro.said_to_fail and any(judgement.missing_api for judgement in judgements)
    return bool(described or removed) and repro.exercises


def _pinning_down(case: Case, evidence: Evidence) -> Iterator[Step]:
    yield Step("looking for the failure", _probes(evidence, starting.first_builds(case)), later=8)
    brackets = [came_in(case, evidence), went_away(case, evidence)]
    if case.options.bisect:
        newest = [*starting.newest_builds(case), *_newest_that_can_judge(case, evidence)]
        yield Step("trying the newest builds", _probes(evidence, newest), later=8)
        middles = [bracket.next_item for bracket in brackets if bracket.next_item]
        later = sum(bracket.steps_left + 2 for bracket in brackets if bracket.steps_left)
        likely = [item for bracket in brackets for item in bracket.then]
        yield Step("bisecting", _probes(evidence, middles), later, (*_probes(evidence, likely),))

    closed = [bracket for bracket in brackets if bracket.first_no]
    failing = [bracket.last_yes for bracket in closed]
    if repeats.is_chancy(case, evidence.candidate):
        failing.append(evidence.having("same_failure")[-1])
    to_fail, to_pass = (
        count(case, evidence) for count in (repeats.attempts_to_fail, repeats.attempts_to_pass)
    )
    without = [bracket.first_no for bracket in closed if bracket.first_no]
    # Two at a time, since the first failure makes the rest needless.
    made = min((evidence.standings[version].made for version in without), default=0)
    times = min(to_pass, made + 2) if to_pass <= repeats.MOST else repeats.STEADY
    controls = filter(None, (python_control(evidence, bracket) for bracket in closed))
    probes = [*_probes(evidence, failing, to_fail), *_probes(evidence, without, times), *controls]
    yield Step("confirming the range", probes)


def _newest_that_can_judge(case: Case, evidence: Evidence) -> list[str]:
    wanted = []
    for head in reversed(line_heads(starting.in_range(case))[-MOST_STEPS_BACK:]):
        wanted.append(head)
        if head not in evidence.standings or evidence.standings[head].outcome in JUDGED:
            break
    return wanted
