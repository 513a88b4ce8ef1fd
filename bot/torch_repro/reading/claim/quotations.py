"""Finds what a report quotes, and whether it gives each quote as seen or as expected."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile
from typing import Literal

from torch_repro.reading.claim import phrases
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command
from torch_repro.source import logs

# "control" is what a variant that works gives. "boilerplate" is the issue form's own text.
Role = Literal["observed", "expected", "control", "boilerplate", "unknown"]

_CUES: dict[Role, re.Pattern[str]] = {
    "expected": re.compile(
        r"(?<!un)(?<!not )\bexpect|\bshould\b|\bought to|\bdesired|\bideally"
        r"|\bI(?:'d| would)? (?:want|prefer|like)"
        r"|\bwould be (?:\w+ )?(?:better|nice|clear|helpful)|\bsuggest|\bpropos"
        r"|\bafter (?:the|this) fix|\b(?:docs?|documentation|docstring|tutorial) (?:say|show|state)"
        r"|\b(?:according to|from) the (?:doc|tutorial)"
        r"|(?<!not )\bcorrect(?:ly)?\b|\beager(?: mode)? (?:raises|gives|throws)\b|^\W*want\b",
        re.I,
    ),
    "observed": re.compile(
        r"\bactual|\bbut\b|\binstead\b(?! of|\W*$)|\bhowever|\bincorrect|\bwrong|\bunexpected"
        r"|\bobserved|\bcurrent|\bnow\b|\bbuggy|\b(?:I|we) (?:get|got|see)\b|^\W*got\b",
        re.I,
    ),
}
_CONTROL = re.compile(
    r"\bwithout\b|\buncompiled|\bwork(?:s|ed)\b|\bpreviously|\bused to\b|\bbefore\b"
    r"|\b(?:in|with|under) eager|^\W*eager",
    re.I,
)
_SHOWS = re.compile(
    r"\b(?:outputs?|prints?|printed|results?|gives?|produces?|gets?|got|returns?|shows?|see|yields?"
    r"|logs?|errors?|exceptions?|trace(?:back)?s?|raises?|throws?|fail\w*|crash\w*|leads|stdout|runn?\w*)\b",
    re.I,
)
# A label is read only if it is English: "Erwarteter Output" does not say what "Output" says.
_ENGLISH = re.compile(
    r"\b(?:the|this|that|these|it|is|are|i|we|my|of|to|with|when|and|on|here|following|which|using"
    r"|program|script|code|console|terminal|sample|example|full|stack|compiled?|messages?|vs)\b",
    re.I,
)
# These stand in a label in any language.
_NAMES = re.compile(
    r"`[^`]*`|\S*[\d_.]\w\S*|\b(?:(?:py)?torch|python|cpu|cuda|gpu|mps|linux|macos|windows|nightly"
    r"|version|inductor|dynamo|backend|mode|stderr|build)\b",
    re.I,
)
_PLACEHOLDER = re.compile(
    r"_No response_|\b(?:paste|put|insert|add|your)\b.{0,60}\bhere\b|\bhere,? please", re.I
)
_LABEL = re.compile(r"[:\uff1a]\W{0,3}$|^#{1,6} ")
_VALUE = re.compile(r"\d|\b(?:True|False|None|nan|inf)\b|torch\.|[\[({<]")
_SENTENCE = re.compile(r"(?:\b[a-z]++,? ){4}|^[#@*]|:$|[a-z][.?!]$|^\W*\w+ version:")
# Its message is no label for the next line, even if it ends in "expected one of:".
PRINTED_ERROR = re.compile(r"[^\n:=>]{1,30}[:=>] *[A-Z]\w*(?:Error|Exception)\b")
_SPAN = re.compile(r"([^`]*)`([^`]+)`")
_PRINTED = re.compile(r"-?\d|[\[({]|tensor\(|torch\.Size|(?:True|False|None|nan|-?inf)$")
# In a sentence, only words that stand right before a value give it a role.
_BEFORE_A_VALUE = re.compile(
    r"(?:\b(?:this|it|script|code|program) (?:now )?(?:prints|outputs|returns|gives|produces)"
    r"|\b(?:I|we|but) (?:get|got|see)|^\W*(?:actual|got|observed)(?: \w+)?"
    r"|^\W*expected(?: \w+)?(?=:))\W{0,6}$",
    re.I,
)
# Nobody pastes more output than this without a fence.
_MAX_LOOSE_LINES = 20

_ELSEWHERE = re.compile(r"version|environment|alternatives|\bfix|solution|root cause|propos", re.I)
# What the reporter wrote beside a line of output.
_ANNOTATION = re.compile(r"\s+(?:#|//|<--+|<==+|\u2190)\s.*")
_PARTS = re.compile(
    r"(?is)\A(?P<label>\W*(?:actual|got)\b[^\n:]*:)(?P<got>.+?)\n\W*(?:expected|want)\b[^\n:]*:(?P<wanted>.+)"
)


@dataclass(frozen=True)
class Quotation:
    text: str
    # The sentence or the heading that introduces it.
    said: str
    heading: str
    follows_code: bool
    is_fenced: bool

    @property
    def is_stressed(self) -> bool:
        """Its label sets it against another: "but I get", and not just "output"."""
        return role_in(self.said) == "observed"

    @property
    def role(self) -> Role:
        lines = [line.strip() for line in self.text.split("\n") if line.strip()]
        if all(line.startswith("# ") or _PLACEHOLDER.search(line) for line in lines):
            return "boilerplate"
        if phrases.calls_output_right(self.said):
            return "control"
        if role := role_in(self.said) or (not _SHOWS.search(self.said) and role_in(self.heading)):
            return role
        if _CONTROL.search(self.said) and not phrases.says_it_misbehaves(self.said):
            return "control"
        other_words = re.search(r"[^\W\d_]{2}", _SHOWS.sub("", _NAMES.sub("", self.said)))
        is_plain = _SHOWS.search(self.said) and (not other_words or _ENGLISH.search(self.said))
        return "observed" if is_plain or not re.search(r"[^\W\d_]", self.said) else "unknown"

    @property
    def is_foreign(self) -> bool:
        return self.role == "unknown" and not _ENGLISH.search(self.said)

    @property
    def is_announced(self) -> bool:
        return bool(_SHOWS.search(self.said[-40:]) and _LABEL.search(self.said))


def role_in(words: str) -> Role | None:
    """The last cue counts: "I expected 1, but got" introduces what was observed."""
    if phrases.is_intended(words):
        return "expected"
    if re.search(r"\b(?:actual|expected) (?:vs\.?|and) (?:actual|expected)", words, re.I):
        return "observed"
    words = re.sub(r"(?:not|n't) work as expected", "wrong", words)
    found = [(cue.end(), role) for role, cues in _CUES.items() for cue in cues.finditer(words)]
    return max(found)[1] if found else None


def quotations_of(post: Post) -> list[Quotation]:
    """Fenced or not. A stretch of prose that no label or margin sets off is none."""
    found: list[Quotation] = []
    follows_code = False
    for block in post.blocks:
        follows_code = follows_code or block.kind == "code"
        said = phrases.last_sentence(block.lead)
        whole = Quotation(block.text, said, block.heading, follows_code, is_fenced=True)
        if block.kind == "quote":
            found.append(whole)
        elif block.kind == "prose":
            found += _in_prose(replace(whole, is_fenced=False))
    return found


def values_in_sentences(post: Post) -> Iterator[Quotation]:
    """As in "this prints `0`" or "Expected: `1`". What a sentence wishes for is no quote."""
    for block in (block for block in post.blocks if block.kind == "prose"):
        for sentence in re.split(r"[.!?]\s+(?=[A-Z])|\n", block.text):
            if _CONTROL.search(sentence[: logs.MAX_LINE]):
                continue
            for before, value in _SPAN.findall(sentence[: logs.MAX_LINE]):
                if _PRINTED.match(value) and (cue := _BEFORE_A_VALUE.search(before[-60:])):
                    yield Quotation(value, cue[0], block.heading, True, is_fenced=False)


def may_be_output(line: str) -> bool:
    return not _SENTENCE.search(line, 0, 200)


def has_a_value(line: str) -> bool:
    return bool(_VALUE.search(line))


def _in_prose(prose: Quotation) -> Iterator[Quotation]:
    lines = [line[: logs.MAX_LINE] for line in prose.text.split("\n") if line.strip()]
    said, heading, at = "", prose.heading, 0
    while at < len(lines):
        margin, run = next(groupby(lines[at : at + _MAX_LOOSE_LINES], _margin))
        quoted = [line.removeprefix(margin).removeprefix(" " * (margin == ">")) for line in run]
        if not margin:
            labelled = lines[at : at + _MAX_LOOSE_LINES] if _LABEL.search(said) else []
            quoted = list(takewhile(_is_quoted, labelled))
        if any(map(has_a_value, quoted)) or (
            quoted and (margin or logs.ERROR_LINE.match(quoted[0]))
        ):
            yield replace(prose, text="\n".join(quoted), said=said, heading=heading)
            said, at = "", at + len(quoted)
        else:
            heading = lines[at] if lines[at].startswith("#") else heading
            said, at = phrases.last_sentence(lines[at][-200:]), at + 1


def _margin(line: str) -> str:
    return ">" if line.startswith(">") else "    " if line.startswith("    ") else ""


def _is_quoted(line: str) -> bool:
    return may_be_output(line) or bool(logs.ERROR_LINE.match(line) or PRINTED_ERROR.match(line))


@dataclass(frozen=True)
class Outputs:
    observed: list[str] = field(default_factory=list)
    expected: list[str] = field(default_factory=list)
    # Nothing tells whether these are the wrong output or the right one.
    unlabelled: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.observed or self.expected or self.unlabelled)


def outputs_of(post: Post, script: str = "") -> Outputs:
    in_blocks = _sorted(quotations_of(post))
    if in_blocks:
        return in_blocks
    # A short value in a sentence could match any of several lines that a script prints.
    prints_once = script.count("print(") == 1
    return _sorted(
        one for one in values_in_sentences(post) if prints_once or one.text.count(",") > 1
    )


def _sorted(quotes: Iterable[Quotation]) -> Outputs:
    outputs, stressed, plain = Outputs(), [], []
    for quote in quotes:
        text = _printed(quote.text)
        is_in_place = (quote.follows_code or quote.is_announced) and not _ELSEWHERE.search(
            quote.heading
        )
        if not (text and is_in_place) or quote.role == "boilerplate":
            continue
        if quote.role in ("expected", "control"):
            outputs.expected.append(text)
        elif quote.is_stressed:
            stressed.append(text)
        elif quote.is_foreign:
            outputs.unlabelled.append(text)
        elif quote.is_fenced or quote.role == "observed":
            plain.append(text)
    outputs.observed.extend(stressed)
    for text in plain:
        # Of two that differ only in their values, at most one can be what the script printed.
        rivals = [other for other in (*stressed, *plain) if other != text and _rival(text, other)]
        (outputs.unlabelled if rivals else outputs.observed).append(text)
    for text in outputs.observed:
        if parts := _PARTS.match(text):
            # The script prints both values, so the right output has the wanted one twice.
            outputs.expected.append(
                text[: parts.start("got")] + parts["wanted"] + text[parts.end("got") :]
            )
    return outputs


def _rival(text: str, other: str) -> bool:
    def outline(output: str) -> list[str]:
        return re.findall(r"[A-Za-z_]{2,}", re.sub(r"\b(?:True|False|None|nan|inf)\b", "", output))

    return outline(text) == outline(other)


def _printed(text: str) -> str:
    """The lines before any traceback, without commands, logs, warnings and annotations."""
    kept = []
    for line in text.split("\n"):
        if logs.ENVIRONMENT_LINE.match(line):
            return ""
        if (
            logs.TRACEBACK_START.search(line)
            or logs.FRAME.match(line)
            or logs.ERROR_LINE.match(line)
        ):
            break
        noise = logs.is_logged(line) or "Warning: " in line or "warnings.warn(" in line
        if not noise and shell_command(line) is None and line.strip(" -"):
            kept.append(_ANNOTATION.sub("", line).rstrip())
    # After a broken fence, prose can end up inside the next one.
    return "\n".join(kept) if any(has_a_value(line) or may_be_output(line) for line in kept) else ""
