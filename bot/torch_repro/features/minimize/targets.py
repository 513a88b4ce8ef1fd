"""Chooses the script to shrink, and what each shorter one must do on which builds."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from packaging.version import Version

from torch_repro.checks import printed
from torch_repro.checks.behaviour import Behaviour, observe
from torch_repro.checks.excerpts import one_line
from torch_repro.checks.failures import Failure
from torch_repro.checks.model import Judgement
from torch_repro.checks.named import BehavesAs, PrintsAlarm
from torch_repro.checks.wrong_output import DiffersFromEager, PrintsQuote
from torch_repro.features.minimize.passes import statement_at
from torch_repro.features.minimize.reducing import StoppedError
from torch_repro.model.attempt import SCRIPT, Observation
from torch_repro.model.case import History
from torch_repro.model.finding import Symptom
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import Evidence, is_flaky
from torch_repro.search.known_failure import KnownFailure
from torch_repro.search.runs import is_unseedable
from torch_repro.source import messages
from torch_repro.source.syntax import parse

Mode = Literal["as_written", "eager"]
# Runs the script in question on one build. Runs are slow, so a test asks only for what it needs.
Runner = Callable[[Mode], Observation]
Test = Callable[[str, Runner], bool]


class Sign(NamedTuple):
    """What a shorter script must keep. The build stays the same, so nothing may be reworded."""

    words: tuple[str, ...]
    how: str = ""
    classes: tuple[str, ...] = ()
    place: str = ""
    statement: str = ""


# Each with its text, which tells which of them the search meant.
Signs = dict[Sign, str]


def _exceptions(behaviour: Behaviour) -> Signs:
    if behaviour.uncaught:
        return _raised("uncaught", behaviour.uncaught, behaviour.script)
    signs: Signs = {}
    for how, found in (("caught", behaviour.caught), ("written", behaviour.written)):
        for one in found:
            signs |= _raised(how, one, behaviour.script)
    return signs


def _raised(how: str, failure: Failure, script: str) -> Signs:
    # Only installed files keep their names and lines from run to run.
    origin = failure.origin
    place = f"{origin.file}:{origin.line}" if origin and origin.file.startswith("/opt/") else ""
    own = [frame for frame in failure.frames if frame.file == SCRIPT]
    words = failure.words_signature.words
    # Almost any damage to the script would fail its own check too.
    is_vague = failure.is_own_check or not (words or place)
    statement = statement_at(script, own[-1].line) if own and is_vague else ""
    return {Sign(words, how, failure.classes, place, statement): failure.summary}


def _by_words(texts: Iterable[str]) -> Signs:
    return {
        Sign(messages.words(messages.unwrapped(text)[0])[: messages.QUOTED_WORDS]): one_line(text)
        for text in texts
    }


SIGNS: dict[Symptom, Callable[[Behaviour], Signs]] = {
    "exception": _exceptions,
    "crash": lambda seen: {Sign((one,)): f"killed by {one}" for one in seen.signals},
    # Dynamo's counters come first: they need no logging, which a forked attempt lacks.
    "graph_break": lambda seen: _by_words(
        one.reason for one in (*seen.counted_breaks, *seen.logged_breaks)
    ),
    "warning": lambda seen: _by_words(one.reason.partition("\n")[0] for one in seen.warnings),
}


def passes_eagerly(_script: str, run: Runner) -> bool:
    return run("eager").ran_through


@dataclass(frozen=True)
class SameSignature:
    """An exception, a crash, a graph break or a warning."""

    symptom: Symptom
    signature: Sign

    def shows(self, script: str, run: Runner) -> bool:
        seen = run("as_written")
        ended_well = seen.ran_through or self.symptom in ("exception", "crash")
        return (
            ended_well
            and not seen.limit
            and self.signature in SIGNS[self.symptom](observe(seen, script))
        )

    def passing(self, original: str, good: Observation) -> Test:
        signatures = SIGNS[self.symptom]
        harmless = signatures(observe(good, original)).keys() - {self.signature}

        def test(script: str, run: Runner) -> bool:
            seen = run("as_written")
            return seen.ran_through and signatures(observe(seen, script)).keys() <= harmless

        return test


@dataclass(frozen=True)
class Mismatch:
    """A statement prints other values than with compilation off."""

    statement: str
    compiled: tuple[str, ...]
    eager: tuple[str, ...]

    def shows(self, script: str, run: Runner) -> bool:
        if self.statement not in script:
            return False
        texts = _printed_by(self.statement, script, run("as_written"))
        texts = {
            line: text for line, text in texts.items() if without_numbers(text) == self.compiled
        }
        eager = _printed_by(self.statement, script, run("eager")) if texts else {}
        lines = [
            line
            for line in texts.keys() & eager.keys()
            if without_numbers(eager[line]) == self.eager
            and _compare(script, texts[line], eager[line]) == "differ"
        ]
        # What differs between two eager runs too is noise.
        again = _printed_by(self.statement, script, run("eager")) if lines else {}
        return any(again.get(line) == eager[line] for line in lines)

    def passing(self, original: str, good: Observation) -> Test:
        def test(script: str, run: Runner) -> bool:
            texts = _printed_by(self.statement, script, run("as_written"))
            eager = _printed_by(self.statement, script, run("eager")) if texts else {}
            return bool(texts) and all(
                _compare(script, text, eager.get(line, "")) == "agree"
                for line, text in texts.items()
            )

        return test


@dataclass(frozen=True)
class Quoted:
    """Statements print what the report quotes, to the digit."""

    texts: Mapping[str, list[list[str]]]

    @classmethod
    def of(cls, statements: list[str], script: str, seen: Observation) -> "Quoted":
        texts = {one: _printed_by(one, script, seen).values() for one in statements}
        return cls({one: list(map(printed.tokens, text)) for one, text in texts.items()})

    def shows(self, script: str, run: Runner) -> bool:
        if not all(statement in script for statement in self.texts):
            return False
        seen = run("as_written")
        return seen.ran_through and self == Quoted.of(list(self.texts), script, seen)

    def passing(self, original: str, good: Observation) -> Test:
        return Quoted.of(list(self.texts), original, good).shows


# `shows` is the test for the bad build. `passing` makes the test for a good one, from what the
# original script did there.
FailurePredicate = SameSignature | Mismatch | Quoted


def without_numbers(text: str) -> tuple[str, ...]:
    """Leaves out finite numbers, which change whenever a random call is removed."""
    tokens = ("0" if token.lstrip("-")[0].isdigit() else token for token in printed.tokens(text))
    return tuple(token for token, _ in groupby(tokens))


def output_by_line(seen: Observation) -> dict[int, str]:
    """Returns the output of a run that ended well, by the line that printed it."""
    return seen.printed_by_line() if seen.ran_through else {}


def _printed_by(statement: str, script: str, seen: Observation) -> dict[int, str]:
    return {
        at: text
        for at, text in output_by_line(seen).items()
        if statement_at(script, at) == statement
    }


def _compare(script: str, text: str, reference: str) -> str:
    return printed.compare(text, reference, printed.tolerance_for(script, text))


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
    repro, runs = known.repro, evidence.runs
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
    raised = [behaviour.uncaught] if behaviour.uncaught else behaviour.caught
    also_eager = repro.traits.compiles and isinstance(failure, SameSignature)
    return Target(
        repro,
        Demand(version, failure.shows, seen),
        tuple(good),
        Demand(version, passes_eagerly, seen) if also_eager else None,
        any(one.is_own_check for one in raised) or isinstance(failure, Quoted),
        is_unseedable(case, evidence.candidate),
    )


def _observation(evidence: Evidence, version: str) -> Observation:
    seen = evidence.runs[version].attempt.observation
    assert seen
    return seen


def _nearest_passing(evidence: Evidence, bad: str) -> list[str]:
    """Picks one build on each side, so that the result has the same range as the original."""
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
    texts = output_by_line(seen)
    if eager and (lines := [one.line for one in judgement.of_kind(DiffersFromEager)]):
        line = min(lines)
        outlines = map(without_numbers, (texts[line], output_by_line(eager)[line]))
        return Mismatch(statement_at(script, line), *outlines)
    quotes = [one.text for one in judgement.of_kind(PrintsQuote)]
    quotes += [one.text for one in judgement.of_kind(PrintsAlarm)]
    named = {line for one in judgement.of_kind(BehavesAs) for line in one.difference.lines if line}
    quoted = [statement_at(script, line) for line in sorted(named & texts.keys())] + [
        statement_at(script, line)
        for line, text in texts.items()
        for quote in quotes
        if quote in text
        or any(printed.shows(text, part) for part in quote.split("\n"))
        or (line in repro.traits.print_comments and repro.traits.print_comments[line] in quote)
    ]
    if not quoted:
        raise StoppedError("the failure could not be told apart from the rest of the output")
    return Quoted.of(quoted, script, seen)
