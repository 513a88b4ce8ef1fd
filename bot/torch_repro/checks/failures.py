"""Exceptions, quoted or observed, in one form, and whether a quote is of one that was seen."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from torch_repro.checks.excerpts import (
    SCRIPT_LINE,
    excerpt,
    last_script_line,
    one_line,
    source_line,
)
from torch_repro.model.attempt import SCRIPT, Frame, Thrown
from torch_repro.model.claim import QuotedError
from torch_repro.source import messages
from torch_repro.source.logs import TRACEBACK_START
from torch_repro.source.own_verdicts import is_conditional
from torch_repro.source.tracebacks import clean_message, quoted_errors

# These only carry another error.
WRAPPERS = frozenset({
    "BackendCompilerFailed", "InductorError", "InternalTorchDynamoError", "LoweringException",
    "ProcessRaisedException", "SubprocException", "TorchRuntimeError",
})  # fmt: skip
# Dynamo raises these on purpose, and may cite the very error that it used to crash with.
REFUSALS = frozenset({"Unsupported", "UserError"})
CHECKS = re.compile(r"assert|raises\(|fail\(", re.IGNORECASE)
ASYNCHRONOUS = re.compile(
    r"device-side assert|an illegal (?:memory|instruction)|misaligned address|launch failure"
)
COMPILER_FILE = re.compile(r"/torch/(?:_dynamo|_inductor|_functorch|_?export|_subclasses|fx)/")


@dataclass(frozen=True)
class Failure:
    # Both run from the outermost error through its wrappers, and no deeper.
    classes: tuple[str, ...]
    messages: tuple[str, ...]
    # The source of the innermost line of the script; empty if unknown.
    line: str
    # Each error of the whole chain, as "class: message".
    chain: tuple[str, ...]
    traceback: str = ""
    frames: tuple[Frame, ...] = ()
    # The lines of the script on its stack, outermost first.
    stack: tuple[int, ...] = ()
    # Where the error inside all wrappers was raised.
    origin: Frame | None = None
    # The script raises it itself, and only under a condition.
    is_guarded: bool = False

    @property
    def is_raised_by_script(self) -> bool:
        is_own = all(last.file == SCRIPT or last.source for last in self.frames[-1:])
        return is_own and bool(re.match(r"(?:.*:\s*)?raise\b", self.line))

    @property
    def in_project(self) -> Frame | None:
        """The innermost frame of the project whose tests are run."""
        return next((one for one in reversed(self.frames) if one.source), None)

    @property
    def project_line(self) -> tuple[str, int] | None:
        return (self.in_project.file, self.in_project.line) if self.in_project else None

    @property
    def in_compiler(self) -> bool:
        return any(COMPILER_FILE.search(frame.file) for frame in self.frames)

    @property
    def is_asynchronous(self) -> bool:
        """A kernel's error is raised by whichever later line first waits for the GPU."""
        return bool(ASYNCHRONOUS.search(self.chain[0]))

    @property
    def is_own_check(self) -> bool:
        is_assertion = self.kind in ("AssertionError", "Failed") and CHECKS.search(self.line)
        return bool(is_assertion) or self.is_guarded

    @property
    def kind(self) -> str:
        return self.classes[-1] if self.classes else ""

    @property
    def words(self) -> tuple[str, ...]:
        """Of the innermost cause, without numbers, paths or addresses."""
        return messages.start_of(self.messages[-1])

    @property
    def summary(self) -> str:
        """Without the wrappers' words, which would crowd out the message."""
        outer = self.chain[0].partition(": ")[0]
        inner, named = messages.unwrapped(self.messages[0])
        if not inner:
            inner, named = messages.unwrapped(self.messages[-1])[0], self.classes[1:]
        return one_line(": ".join(filter(None, (outer, *named, inner))))


def from_thrown(thrown: Thrown, script: str) -> Failure:
    links = [(link.kind, clean_message(link.message)) for link in thrown.chain]
    outermost = thrown.chain[0]
    own_frames = [frame for frame in outermost.frames if frame.file == SCRIPT]
    line = last_script_line(outermost.message, script) or (
        source_line(script, own_frames[-1].line) if own_frames else ""
    )
    line = next((one.source for one in reversed(outermost.frames) if one.source), line)
    failure = _failure(links, line, excerpt(thrown.traceback), outermost.frames)
    cited = map(int, SCRIPT_LINE.findall(outermost.message))
    inner = thrown.chain[min(len(failure.messages), len(thrown.chain)) - 1].frames
    lines = [frame.line for frame in own_frames]
    # A compiled function runs as a whole, and its frame then stands at its first line.
    lines[1:] = (at for at in lines[1:] if not source_line(script, at).startswith(("def ", "@")))
    stack = (*lines, *cited)
    is_guarded = failure.is_raised_by_script and bool(stack) and is_conditional(script, stack[-1])
    origin = inner[-1] if inner else None
    return replace(failure, stack=stack, origin=origin, is_guarded=is_guarded)


def from_quote(error: QuotedError, traceback: str = "") -> Failure:
    links = [(link.kind or "", link.message) for link in (error, *reversed(error.causes))]
    return _failure(links, error.user_lines[-1] if error.user_lines else "", traceback, ())


def written_in(output: str) -> list[Failure]:
    """The errors that a test runner, a worker or a logger wrote out."""
    stack = tuple(map(int, SCRIPT_LINE.findall(output)))
    return [replace(from_quote(one, excerpt(output)), stack=stack) for one in quoted_errors(output)]


def is_quoted(seen: Failure, quotes: Iterable[QuotedError]) -> bool:
    """A quote may be shortened, wrapped or without its class."""
    return any(_is_of(from_quote(link), seen) for one in quotes for link in (one, *one.causes))


def _is_of(quote: Failure, seen: Failure) -> bool:
    same_class = bool({quote.kind} & set(seen.classes) or {seen.kind} & set(quote.classes))
    is_refusal = REFUSALS & set(seen.classes) and not _only_repeats(seen, quote.kind)
    if quote.classes and not same_class and is_refusal:
        return False
    same_line = bool(quote.line) and quote.line == seen.line
    if not any(map(messages.start_of, quote.messages)):
        # The class alone proves little: the line must agree, or both must be as wordless.
        return same_class and (same_line or not (quote.line or seen.words))
    likeness = max(messages.likeness(a, b) for a in quote.messages for b in seen.messages)
    if not quote.classes and len(seen.words) >= messages.TELLING_WORDS:
        # A script that prints the error puts words of its own before it.
        likeness = max(likeness, messages.likeness(seen.messages[-1], quote.messages[0]))
    return likeness >= (messages.ALIKE if same_class and same_line else messages.SAME)


def _only_repeats(seen: Failure, kind: str) -> bool:
    """It raises a cause of that class again, in that cause's own words."""
    causes = (one.partition(": ") for one in seen.chain[1:2])
    return any(
        name.rpartition(".")[2] == kind and text and seen.messages[0].startswith(text)
        for name, _, text in causes
    )


def _with_workers_errors(links: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """An error from another process comes as the text of its traceback, inside a wrapper."""
    for kind, message in links:
        is_carrier = kind.rpartition(".")[2] in WRAPPERS or message.startswith("Caught ")
        inner = quoted_errors(message) if is_carrier and TRACEBACK_START.search(message) else ()
        if inner and not messages.unwrapped(message)[1]:
            yield from [(kind, "")] if kind.rpartition(".")[2] in WRAPPERS else []
            kind, message = inner[-1].kind or kind, inner[-1].message
        yield kind, message


def _failure(
    links: Sequence[tuple[str, str]], line: str, traceback: str, frames: tuple[Frame, ...]
) -> Failure:
    classes: list[str] = []
    texts = []
    for kind, message in _with_workers_errors(links):
        name, named = kind.rpartition(".")[2], messages.unwrapped(message)[1]
        classes += filter(None, (name, *named))
        texts.append(message)
        # A wrapper that names its cause has said it all. What lies deeper was handled.
        if name not in WRAPPERS or (named and named[-1] not in WRAPPERS):
            break
    chain = tuple(": ".join(filter(None, link)) for link in links)
    return Failure(tuple(classes), tuple(texts), line, chain, traceback, frames)
