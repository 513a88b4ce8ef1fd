"""From a finished inquiry: the script to shrink, and what it must keep doing on which builds."""

from dataclasses import dataclass, replace

from packaging.version import Version

from torch_repro.checks import failures, printed
from torch_repro.checks.model import Judgement
from torch_repro.features.minimize import predicates
from torch_repro.features.minimize.predicates import (
    SIGNATURES,
    FailurePredicate,
    Mismatch,
    Quoted,
    SameSignature,
    Test,
    is_own_check,
)
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.features.minimize.trees import statement_at
from torch_repro.model.attempt import Observation
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import Evidence, is_chancy, is_flaky
from torch_repro.search.planning import showing, weigh_all
from torch_repro.source import messages
from torch_repro.source.syntax import parse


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
    if is_flaky(evidence):
        raise StoppedError("the failure is flaky, so a run cannot tell whether a change kept it")
    repro, runs = case.reading.candidates[evidence.candidate], evidence.runs
    # The build that the comment quotes: the newest, preferring the report's own words.
    failing = reversed(evidence.having("same_failure"))
    version = min(failing, key=lambda version: runs[version].judgement.reworded)
    judgement, probe = runs[version].judgement, case.probe(evidence.candidate, version)
    if judgement.symptom == "hang":
        raise StoppedError("it is a hang, and a shorter script could hang for any other reason")
    if judgement.symptom in ("recompilation", "missing_error", "slowdown", "memory"):
        raise StoppedError("the failure has no traceback or output that a shorter script must keep")
    if parse(repro.script) is None:
        raise StoppedError("the script's syntax is too new for the bot's own Python, or is wrong")

    seen = _observation(evidence, version)
    eager = history.get(replace(probe, mode="eager"))
    failure = _failure(repro, judgement, seen, eager.observation if eager else None)
    good = []
    for other in _nearest_passing(evidence, version):
        passed = _observation(evidence, other)
        test = failure.passing(repro.script, passed)
        good.append(Demand(case.probe(evidence.candidate, other), test, passed))
    thrown = filter(None, [seen.uncaught] if seen.uncaught else seen.caught)
    checks = any(is_own_check(failures.from_thrown(one, repro.script)) for one in thrown)
    also_eager = repro.compiles and isinstance(failure, SameSignature)
    return Target(
        repro,
        Demand(probe, failure.shows, seen),
        tuple(good),
        Demand(probe, predicates.passes_eagerly, seen) if also_eager else None,
        checks or isinstance(failure, Quoted),
        is_chancy(case, evidence.candidate),
    )


def _observation(evidence: Evidence, version: str) -> Observation:
    seen = evidence.runs[version].attempt.observation
    assert seen
    return seen


def _nearest_passing(evidence: Evidence, bad: str) -> list[str]:
    """One on each side, so that the result has the same range as the original."""
    passing = evidence.having("passes")
    older = [version for version in passing if Version(version) < Version(bad)]
    return older[-1:] + passing[len(older) :][:1]


def _failure(
    repro: Repro, judgement: Judgement, seen: Observation, eager: Observation | None
) -> FailurePredicate:
    script, symptom = repro.script, judgement.symptom
    if symptom in SIGNATURES:
        signatures = SIGNATURES[symptom](script, seen)
        exact = [signature for signature, text in signatures.items() if text == judgement.summary]
        alike = [
            s for s, text in signatures.items() if messages.says_the_same(text, judgement.summary)
        ]
        if exact or alike:
            return SameSignature(symptom, (exact or alike)[0])
    texts = predicates.sites(seen)
    if eager and (
        lines := [int(signature[1]) for signature in judgement.signatures if signature[0] == "site"]
    ):
        line = min(lines)
        outlines = map(predicates.outline, (texts[line], predicates.sites(eager)[line]))
        return Mismatch(statement_at(script, line), *outlines)
    quotes = [signature[1] for signature in judgement.signatures if signature[0] == "quote"]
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
