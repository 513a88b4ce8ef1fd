"""From a finished inquiry: the script to shrink, and what it must keep doing on which builds."""

from dataclasses import dataclass, replace

from packaging.version import Version

from torch_repro.checks import printed
from torch_repro.checks.behaviour import observe
from torch_repro.checks.model import Judgement
from torch_repro.checks.wrong_output import DiffersFromEager, PrintsQuote
from torch_repro.features.minimize import predicates
from torch_repro.features.minimize.predicates import (
    SIGNS,
    FailurePredicate,
    Mismatch,
    Quoted,
    SameSignature,
    Test,
)
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.features.minimize.trees import statement_at
from torch_repro.model.attempt import Observation
from torch_repro.model.case import History
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import Evidence, is_flaky, is_unseedable
from torch_repro.search.known_failure import KnownFailure
from torch_repro.source import messages
from torch_repro.source.syntax import parse


@dataclass(frozen=True)
class Demand:
    build: str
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
    unseedable: bool


def choose_target(known: KnownFailure | None, history: History) -> Target:
    if not (known and known.failing):
        raise StoppedError("no build showed the reported failure")
    case, evidence = known.case, known.evidence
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
        good.append(Demand(other, test, passed))
    behaviour = observe(seen, repro.script)
    checks = any(
        one.is_own_check
        for one in ([behaviour.uncaught] if behaviour.uncaught else behaviour.caught)
    )
    also_eager = repro.traits.compiles and isinstance(failure, SameSignature)
    return Target(
        repro,
        Demand(version, failure.shows, seen),
        tuple(good),
        Demand(version, predicates.passes_eagerly, seen) if also_eager else None,
        checks or isinstance(failure, Quoted),
        is_unseedable(case, evidence.candidate),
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
    if symptom in SIGNS:
        signatures = SIGNS[symptom](observe(seen, script))
        exact = [signature for signature, text in signatures.items() if text == judgement.summary]
        alike = [
            s for s, text in signatures.items() if messages.says_the_same(text, judgement.summary)
        ]
        if exact or alike:
            return SameSignature(symptom, (exact or alike)[0])
    texts = predicates.sites(seen)
    if eager and (lines := [one.line for one in judgement.of_kind(DiffersFromEager)]):
        line = min(lines)
        outlines = map(predicates.outline, (texts[line], predicates.sites(eager)[line]))
        return Mismatch(statement_at(script, line), *outlines)
    quotes = [one.text for one in judgement.of_kind(PrintsQuote)]
    quoted = [
        statement_at(script, line)
        for line, text in texts.items()
        for quote in quotes
        if any(printed.shows(text, part) for part in quote.split("\n"))
        or (line in repro.traits.print_comments and repro.traits.print_comments[line] in quote)
    ]
    if not quoted:
        raise StoppedError("the failure could not be told apart from the rest of the output")
    return Quoted.of(quoted, script, seen)
