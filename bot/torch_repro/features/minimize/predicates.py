"""Gives the signature of a failure that a shorter script must keep.

The inquiry compares across builds, and must allow for rewording. Here the build is the same.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

from torch_repro.checks import failures, printed
from torch_repro.checks.endings import WORKER_SIGNAL
from torch_repro.checks.excerpts import one_line
from torch_repro.checks.logs import WARNING, logged_breaks
from torch_repro.checks.model import Signature
from torch_repro.features.minimize.trees import statement_at
from torch_repro.model.attempt import Observation, Thrown
from torch_repro.model.finding import Symptom
from torch_repro.sandbox.harness import SCRIPT
from torch_repro.source import messages

# Each sign with its text, which tells which of them the inquiry meant.
Signatures = dict[Signature, str]

Mode = Literal["as_written", "eager"]
# Runs the script in question on one build. Runs are dear, so a test asks only for what it needs.
Runner = Callable[[Mode], Observation]
Test = Callable[[str, Runner], bool]


def is_own_check(failure: failures.Failure) -> bool:
    """The script compared two results. Almost any damage to it would fail that check too."""
    by_script = [frame for frame in failure.frames if frame.file == SCRIPT]
    return failure.classes == ("AssertionError",) and bool(by_script) and "assert" in failure.line


def _exceptions(script: str, seen: Observation) -> Signatures:
    if seen.uncaught:
        return _thrown("uncaught", seen.uncaught, script)
    signatures: Signatures = {}
    for thrown in seen.caught:
        signatures |= _thrown("caught", thrown, script)
    for failure in (*failures.written_in(seen.stdout), *failures.written_in(seen.stderr)):
        signatures["written", *failure.classes, *failure.words_signature] = failure.summary
    return signatures


def _thrown(how: str, thrown: Thrown, script: str) -> Signatures:
    failure = failures.from_thrown(thrown, script)
    frames = thrown.chain[len(failure.messages) - 1].frames
    # Only installed files keep their names and lines from run to run.
    place = [f"{one.file}:{one.line}" for one in frames[-1:] if one.file.startswith("/opt/")]
    own = [frame for frame in failure.frames if frame.file == SCRIPT]
    wordless = failure.words_signature == ("words", failure.kind)
    if own and (is_own_check(failure) or (wordless and not place)):
        place.append(statement_at(script, own[-1].line))
    return {(how, *failure.classes, *place, *failure.words_signature): failure.summary}


def _crashes(_script: str, seen: Observation) -> Signatures:
    signals = [seen.signal] if seen.signal else WORKER_SIGNAL.findall(seen.stdout + seen.stderr)
    return {(signal,): f"killed by {signal}" for signal in signals}


def _graph_breaks(script: str, seen: Observation) -> Signatures:
    # Dynamo's counters come first: they need no logging, which a forked attempt lacks.
    logged = (entry.reason for entry in logged_breaks(seen.stderr, script))
    return _by_words([*seen.graph_breaks, *logged])


def _warnings(_script: str, seen: Observation) -> Signatures:
    lines = f"{seen.stderr}\n{seen.stdout}".split("\n")
    return _by_words([line[start.end() :] for line in lines if (start := WARNING.match(line))])


def _by_words(texts: list[str]) -> Signatures:
    return {
        messages.words(messages.unwrapped(text)[0])[: messages.QUOTED_WORDS]: one_line(text)
        for text in texts
    }


SIGNATURES: dict[Symptom, Callable[[str, Observation], Signatures]] = {
    "exception": _exceptions,
    "crash": _crashes,
    "graph_break": _graph_breaks,
    "warning": _warnings,
}


class FailurePredicate(Protocol):
    def shows(self, script: str, run: Runner) -> bool: ...

    def passing(self, original: str, good: Observation) -> Test:
        """The test for a good build, on which the original script gave `good`."""


def ran_through(seen: Observation) -> bool:
    return seen.exit_code == 0 and not seen.limit


def passes_eagerly(_script: str, run: Runner) -> bool:
    return ran_through(run("eager"))


@dataclass(frozen=True)
class SameSignature:
    """An exception, a crash, a graph break or a warning."""

    symptom: Symptom
    signature: Signature

    def shows(self, script: str, run: Runner) -> bool:
        seen = run("as_written")
        ended_well = ran_through(seen) or self.symptom in ("exception", "crash")
        return (
            ended_well
            and not seen.limit
            and self.signature in SIGNATURES[self.symptom](script, seen)
        )

    def passing(self, original: str, good: Observation) -> Test:
        signatures = SIGNATURES[self.symptom]
        harmless = signatures(original, good).keys() - {self.signature}

        def test(script: str, run: Runner) -> bool:
            seen = run("as_written")
            return ran_through(seen) and signatures(script, seen).keys() <= harmless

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
        texts = {line: text for line, text in texts.items() if outline(text) == self.compiled}
        eager = _printed_by(self.statement, script, run("eager")) if texts else {}
        lines = [
            line
            for line in texts.keys() & eager.keys()
            if outline(eager[line]) == self.eager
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
        return ran_through(seen) and self == Quoted.of(list(self.texts), script, seen)

    def passing(self, original: str, good: Observation) -> Test:
        return Quoted.of(list(self.texts), original, good).shows


def outline(text: str) -> tuple[str, ...]:
    """Finite numbers are left out: they change whenever a random call goes."""
    tokens = ("0" if token.lstrip("-")[0].isdigit() else token for token in printed.tokens(text))
    return tuple(token for token, _ in groupby(tokens))


def sites(seen: Observation) -> dict[int, str]:
    """The output of a run that ended well, by the line that printed it."""
    return seen.printed_by_line() if ran_through(seen) else {}


def _printed_by(statement: str, script: str, seen: Observation) -> dict[int, str]:
    return {at: text for at, text in sites(seen).items() if statement_at(script, at) == statement}


def _compare(script: str, text: str, reference: str) -> str:
    return printed.compare(text, reference, printed.tolerance_for(script, text))
