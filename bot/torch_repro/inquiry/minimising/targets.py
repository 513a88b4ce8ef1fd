"""From a finished inquiry: the script to shrink, and what it must keep doing on which builds."""

from dataclasses import dataclass, replace

from packaging.version import Version

from torch_repro.inquiry import failures, messages, printed, repeats
from torch_repro.inquiry.evidence import Evidence
from torch_repro.inquiry.minimising import sameness
from torch_repro.inquiry.minimising.sameness import Failure, Mismatch, Quoted, Signed, Test
from torch_repro.inquiry.minimising.searching import StoppedError
from torch_repro.inquiry.minimising.signs import SIGNS, is_own_check
from torch_repro.inquiry.minimising.trees import statement_at
from torch_repro.inquiry.model import Case, History, Judgement, Probe
from torch_repro.inquiry.planning import showing, weigh_all
from torch_repro.reading.model import Repro
from torch_repro.reading.syntax import parse
from torch_repro.sandbox.model import Observation


@dataclass(frozen=True)
class Demand:
    probe: Probe
    test: Test
    # What the original script did there.
    seen: Observation


@dataclass(frozen=True)
class Target:
    repro: Repro
    bad: Demand
    good: tuple[Demand, ...]
    # Holds if the original meets it. Dynamo often refuses broken code in the words of a real bug.
    eager: Demand | None
    # The failure is a matter of values, which only a control can tell from a damaged script.
    needs_control: bool
    chancy: bool


def choose_target(case: Case, history: History) -> Target:
    evidence = showing(weigh_all(case, history))
    if evidence is None:
        raise StoppedError("no build showed the reported failure")
    if repeats.is_flaky(evidence):
        raise StoppedError("the failure is flaky, so a run cannot tell whether a change kept it")
    repro, standings = case.reading.candidates[evidence.candidate], evidence.standings
    # The build that the comment quotes: the newest, preferring the report's own words.
    failing = reversed(evidence.having("same_failure"))
    version = min(failing, key=lambda version: standings[version].judgement.reworded)
    judgement, probe = standings[version].judgement, Probe(evidence.candidate, version)
    if judgement.symptom == "hang":
        raise StoppedError("it is a hang, and a shorter script could hang for any other reason")
    if parse(repro.script) is None:
        raise StoppedError("the script's syntax is too new for the bot's own Python, or is wrong")

    seen = _observation(evidence, version)
    eager = history.get(replace(probe, mode="eager"))
    failure = _failure(repro, judgement, seen, eager.observation if eager else None)
    good = []
    for other in _nearest_passing(evidence, version):
        passed = _observation(evidence, other)
        test = failure.passing(repro.script, passed)
        good.append(Demand(replace(probe, version=other), test, passed))
    thrown = filter(None, [seen.uncaught] if seen.uncaught else seen.caught)
    checks = any(is_own_check(failures.from_thrown(one, repro.script)) for one in thrown)
    also_eager = repro.compiles and isinstance(failure, Signed)
    return Target(
        repro,
        Demand(probe, failure.shows, seen),
        tuple(good),
        Demand(probe, sameness.passes_eagerly, seen) if also_eager else None,
        checks or isinstance(failure, Quoted),
        repeats.is_chancy(case, evidence.candidate),
    )


def _observation(evidence: Evidence, version: str) -> Observation:
    seen = evidence.standings[version].attempt.observation
    assert seen
    return seen


def _nearest_passing(evidence: Evidence, bad: str) -> list[str]:
    """One on each side, so that the result has the same range as the original."""
    passing = evidence.having("passes")
    older = [version for version in passing if Version(version) < Version(bad)]
    return older[-1:] + passing[len(older) :][:1]


def _failure(
    repro: Repro, judgement: Judgement, seen: Observation, eager: Observation | None
) -> Failure:
    script, symptom = repro.script, judgement.symptom
    if symptom in SIGNS:
        signs = SIGNS[symptom](script, seen)
        exact = [sign for sign, text in signs.items() if text == judgement.summary]
        alike = [s for s, text in signs.items() if messages.says_the_same(text, judgement.summary)]
        if exact or alike:
            return Signed(symptom, (exact or alike)[0])
    texts = sameness.sites(seen)
    if eager and (lines := [int(mark[1]) for mark in judgement.marks if mark[0] == "site"]):
        line = min(lines)
        outlines = map(sameness.outline, (texts[line], sameness.sites(eager)[line]))
        return Mismatch(statement_at(script, line), *outlines)
    quotes = [mark[1] for mark in judgement.marks if mark[0] == "quote"]
    quoted = [
        statement_at(script, line)
        for line, text in texts.items()
        for quote in quotes
        if any(printed.shows(text, part) for part in quote.split("\n"))
        or (line in repro.print_comments and repro.print_comments[line] in quote)
    ]
    if not quoted:
        raise StoppedError("the failure could not be told apart from the rest of the output")
    return Quoted.of(quoted, script, seen)
