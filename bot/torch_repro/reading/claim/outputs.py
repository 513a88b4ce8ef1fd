"""The blocks that a report quotes as what its script prints, or should print."""

import re
from itertools import takewhile

from torch_repro.code import logs
from torch_repro.reading.claim import phrases
from torch_repro.reading.text.blocks import Block
from torch_repro.reading.text.posts import Post
from torch_repro.reading.text.prompts import shell_command

_RIGHT = re.compile(
    r"\bexpect|\bshould\b|(?<!not )\bcorrect|\bdesired|\bwithout\b|\buncompiled|\bworks\b"
    r"|\bafter (?:the|this) fix|\bpreviously|\bused to\b|\b(?:in|with|under) eager|^\W*eager",
    re.I,
)
_WRONG = re.compile(
    r"\bactual|\bbut\b|\binstead\b|\bhowever|\bincorrect|\bwrong|\bunexpected|\bobserved", re.I
)
_ANNOUNCED = re.compile(
    r"\b(?:outputs?|prints?|results?|gives|produces|get|got|returns)\b[^.\n]{0,30}:\W*$", re.I
)
_ELSEWHERE = re.compile(r"version|environment|alternatives|\bfix|solution|root cause|propos", re.I)
_VALUE = re.compile(r"\d|\b(?:True|False|None|nan|inf)\b|torch\.|[\[({<]")
_SENTENCE = re.compile(r"(?:\b[a-z]++,? ){4}|^[#@*]|:$|[a-z][.?!]$")
# Nobody pastes more output than this without a fence.
_MAX_LOOSE_LINES = 20


def quoted_outputs(post: Post) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """What it prints, and what it should print."""
    seen: list[str] = []
    expected: list[str] = []
    after_code = False
    for block in post.blocks:
        after_code = after_code or block.kind == "code"
        if block.kind == "code" or _ELSEWHERE.search(block.heading):
            continue
        for said, text in _quotations(block, after_code):
            if printed := _printed(text):
                is_right = _RIGHT.search(said) and not _WRONG.search(said)
                (expected if is_right else seen).append(printed)
    return tuple(seen), tuple(expected)


def _quotations(block: Block, after_code: bool) -> list[tuple[str, str]]:
    """Pairs of introduction and quotation."""
    if block.kind == "quote":
        said = phrases.last_sentence(block.lead)
        return [(said, block.text)] if after_code or _ANNOUNCED.search(said) else []
    found = []
    lines = [line for line in block.text.split("\n") if line.strip()]
    for number, line in enumerate(lines):
        if after_code and _ANNOUNCED.search(line[-80:]):
            values = list(takewhile(_may_be_output, lines[number + 1 : number + _MAX_LOOSE_LINES]))
            if any(map(_VALUE.search, values)):
                found.append((phrases.last_sentence(line[-200:]), "\n".join(values)))
    return found


def _may_be_output(line: str) -> bool:
    return not _SENTENCE.search(line, 0, 200)


def _printed(text: str) -> str:
    """The lines before any traceback, without commands, logs and warnings."""
    lines = text.split("\n")
    kept = []
    for line in lines:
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
            kept.append(line.rstrip())
    # After a broken fence, prose can end up inside the next one.
    values = (line for line in kept if _VALUE.search(line) or _may_be_output(line))
    return "\n".join(kept) if any(re.search(r"\w", line) for line in values) else ""
