"""Gives the signature of a failure that a shorter script must keep.

The inquiry compares across builds, and must allow for rewording. Here the build is the same.
"""

from collections.abc import Callable

from torch_repro.code import messages
from torch_repro.finding import Symptom
from torch_repro.inquiry.judge import failures
from torch_repro.inquiry.judge.endings import WORKER_SIGNAL
from torch_repro.inquiry.judge.excerpts import one_line
from torch_repro.inquiry.judge.logs import WARNING, logged_breaks
from torch_repro.inquiry.judge.model import Signature
from torch_repro.inquiry.minimize.trees import statement_at
from torch_repro.sandbox.harness import SCRIPT
from torch_repro.sandbox.model import Observation, Thrown

# Each sign with its text, which tells which of them the inquiry meant.
Signatures = dict[Signature, str]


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
