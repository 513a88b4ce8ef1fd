"""Exceptions, quoted or observed, in one form, and whether two are the same."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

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
from torch_repro.source.tracebacks import clean_message, quoted_errors

# These only carry another error.
WRAPPERS = frozenset({
    "BackendCompilerFailed", "InductorError", "InternalTorchDynamoError", "LoweringException",
    "ProcessRaisedException", "SubprocException", "TorchRuntimeError",
})  # fmt: skip
# Dynamo raises these on purpose, and may cite the very error that it used to crash with.
REFUSALS = frozenset({"Unsupported", "UserError"})
# The compiler itself has failed.
INTERNAL = frozenset({
    "BackendCompilerFailed", "CppCompileError", "InductorError", "InternalTorchDynamoError",
    "LoweringException",
})  # fmt: skip
COMPILER_FILE = re.compile(r"/torch/(?:_dynamo|_inductor|_functorch|_?export|_subclasses|fx)/")
# Python raises these where code is wrong. No library chooses them to refuse an argument.
ACCIDENTS = frozenset({
    "AttributeError", "ImportError", "KeyError", "ModuleNotFoundError", "NameError",
    "OverflowError", "RecursionError", "StopIteration", "SystemError", "UnboundLocalError",
    "ZeroDivisionError",
})  # fmt: skip
PYTHONS_WORDS = re.compile(
    r"unsupported operand|' object (?:is not|has no|cannot|does not)|values to unpack|NoneType"
    r"|(?:list|tuple|string) ind(?:ex|ices)|missing \d+ required positional|takes .*positional arg"
    r"|got an unexpected keyword|math domain|invalid literal|not supported between instances"
)


@dataclass(frozen=True)
class Signature:
    """Something that a run showed, in a form that compares across builds."""


@dataclass(frozen=True)
class RaisedAt(Signature):
    kind: str
    # The source of the script's line.
    line: str


@dataclass(frozen=True)
class RaisedWith(Signature):
    kind: str
    words: tuple[str, ...]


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

    @property
    def is_raised_by_script(self) -> bool:
        is_own = all(last.file == SCRIPT or last.source for last in self.frames[-1:])
        return is_own and bool(re.match(r"(?:.*:\s*)?raise\b", self.line))

    @property
    def in_project(self) -> Frame | None:
        """The innermost frame of the project whose tests are run."""
        return next((one for one in reversed(self.frames) if one.source), None)

    @property
    def is_own_check(self) -> bool:
        return self.classes[-1:] == ("AssertionError",) and "assert" in self.line.lower()

    @property
    def is_internal(self) -> bool:
        """Torch itself takes it for a bug."""
        if self.kind in REFUSALS or any("ImportError" in one for one in self.chain):
            return False
        in_compiler = self.origin and COMPILER_FILE.search(self.origin.file)
        return bool(
            INTERNAL.intersection(self.classes)
            or "INTERNAL ASSERT FAILED" in self.chain[0]
            or (in_compiler and self.kind == "AssertionError")
        )

    @property
    def is_accident(self) -> bool:
        return self.kind in ACCIDENTS or bool(PYTHONS_WORDS.search(self.summary))

    @property
    def is_deliberate(self) -> bool:
        """A library refuses something, and says what."""
        is_scripts = self.is_raised_by_script or self.is_own_check
        has_a_sentence = len(self.words_signature.words) >= 3
        return has_a_sentence and not (self.is_internal or self.is_accident or is_scripts)

    @property
    def has_words(self) -> bool:
        """Its message says more than a wrapper does."""
        return any(messages.words(messages.unwrapped(text)[0]) for text in self.messages)

    @property
    def kind(self) -> str:
        return self.classes[-1] if self.classes else ""

    @property
    def summary(self) -> str:
        """Without the wrappers' words, which would crowd out the message."""
        outer = self.chain[0].partition(": ")[0]
        inner, named = messages.unwrapped(self.messages[0])
        if not inner:
            inner, named = messages.unwrapped(self.messages[-1])[0], self.classes[1:]
        return one_line(": ".join(filter(None, (outer, *named, inner))))

    @property
    def signature(self) -> RaisedAt:
        return RaisedAt(self.kind, self.line)

    @property
    def words_signature(self) -> RaisedWith:
        said = messages.words(messages.unwrapped(self.messages[-1])[0])
        return RaisedWith(self.kind, said[: messages.QUOTED_WORDS])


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
    stack = (*(frame.line for frame in own_frames), *cited)
    return replace(failure, stack=stack, origin=inner[-1] if inner else None)


def from_quote(error: QuotedError, traceback: str = "") -> Failure:
    links = [(link.kind or "", link.message) for link in (error, *reversed(error.causes))]
    return _failure(links, error.user_lines[-1] if error.user_lines else "", traceback, ())


def written_in(output: str) -> list[Failure]:
    """The errors that a test runner, a worker or a logger wrote out."""
    stack = tuple(map(int, SCRIPT_LINE.findall(output)))
    return [replace(from_quote(one, excerpt(output)), stack=stack) for one in quoted_errors(output)]


def is_same_error(a: Failure, b: Failure) -> bool:
    """For two that were observed. Other words for one cause are no other error."""
    places = (a.stack[:1], b.stack[:1]) if a.frames and b.frames else ()
    if a.kind != b.kind or len({*places}) > 1 or a.is_internal != b.is_internal:
        return False
    origins = {
        one.origin and (one.origin.file.rpartition("/")[2], one.origin.name) for one in (a, b)
    }
    is_in_library = a.origin and a.origin.file != SCRIPT
    return bool(is_in_library and len(origins) == 1) or shares_words(a, b.words_signature)


def shares_words(failure: Failure, other: RaisedWith) -> bool:
    a, b = set(failure.words_signature.words), set(other.words)
    return a == b or len(a & b) > len(a | b) * messages.RELATED


def is_in_text(failure: Failure, text: str) -> bool:
    """Its class and the start of its message stand there, in whatever form."""
    message = messages.unwrapped(failure.messages[-1])[0]
    return any(name in text for name in failure.classes) and messages.is_within(message, text)


def compare(quotes: Iterable[QuotedError], seen: Failure) -> Literal["same", "reworded"] | None:
    results = {
        _compare(from_quote(link), seen) for quote in quotes for link in (quote, *quote.causes)
    }
    return "same" if "same" in results else "reworded" if "reworded" in results else None


def _compare(quote: Failure, seen: Failure) -> Literal["same", "reworded"] | None:
    same_class = bool({quote.kind} & set(seen.classes) or {seen.kind} & set(quote.classes))
    is_refusal = REFUSALS & set(seen.classes) and not _only_repeats(seen, quote.kind)
    if quote.classes and not same_class and is_refusal:
        return None
    same_line = bool(quote.line) and quote.line == seen.line
    if not quote.has_words:
        # The class alone proves little: the line must agree, or both must be as wordless.
        wordless = not quote.line and len(seen.words_signature.words) == len(
            quote.words_signature.words
        )
        return "same" if same_class and (same_line or wordless) else None
    likeness = max(messages.likeness(a, b) for a in quote.messages for b in seen.messages)
    if likeness >= messages.SAME:
        return "same"
    return "reworded" if likeness >= messages.ALIKE and same_class and same_line else None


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
