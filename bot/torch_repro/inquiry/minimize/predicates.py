"""Whether a shorter script still has the same failure, and still passes where it should."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, Protocol

from torch_repro.finding import Symptom
from torch_repro.inquiry.judge import printed
from torch_repro.inquiry.judge.model import Signature
from torch_repro.inquiry.minimize.signatures import SIGNATURES
from torch_repro.inquiry.minimize.trees import statement_at
from torch_repro.sandbox.model import Observation

Mode = Literal["as_written", "eager"]
# Runs the script in question on one build. Runs are dear, so a test asks only for what it needs.
Runner = Callable[[Mode], Observation]
Test = Callable[[str, Runner], bool]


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
