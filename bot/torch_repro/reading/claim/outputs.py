"""Sorts the quotes of a report into what its script prints, and what it should print."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from torch_repro.reading.claim.quotations import (
    Quotation,
    has_a_value,
    may_be_output,
    quotations_of,
    values_in_sentences,
)
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command
from torch_repro.source import logs

_ELSEWHERE = re.compile(r"version|environment|alternatives|\bfix|solution|root cause|propos", re.I)
# What the reporter wrote beside a line of output.
_ANNOTATION = re.compile(r"\s+(?:#|//|<--+|<==+|\u2190)\s.*")
_PARTS = re.compile(
    r"(?is)\A(?P<label>\W*(?:actual|got)\b[^\n:]*:)(?P<got>.+?)\n\W*(?:expected|want)\b[^\n:]*:(?P<wanted>.+)"
)


@dataclass(frozen=True)
class Outputs:
    observed: list[str] = field(default_factory=list)
    expected: list[str] = field(default_factory=list)
    # Nothing tells whether these are the wrong output or the right one.
    unlabelled: list[str] = field(default_factory=list)


def outputs_of(post: Post, script: str = "") -> Outputs:
    in_blocks = _sorted(quotations_of(post))
    if any(vars(in_blocks).values()):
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
