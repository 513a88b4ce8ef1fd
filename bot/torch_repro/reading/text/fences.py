"""Mends broken fences, and splits Markdown into fenced and unfenced stretches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from torch_repro.reading.text.statements import statements
from torch_repro.source.logs import normalise

# Only fences: to the other rules, unfenced code looks like headings, lists and emphasis.
_MARKDOWN = MarkdownIt("zero").enable("fence").disable(["inline", "text_join"])

# Longer than any that people type, so that nothing inside can end the block.
_FENCE = "`" * 12

TEMPLATE_HEADING = re.compile(
    r"#{2,4} (?:\W{1,3} )?(?:Versions?|Error logs|Minified repro|Describe the bug|Alternatives"
    r"|Additional context|Environment|Expected behaviou?r|Actual behaviou?r|To Reproduce) *$",
    re.I,
)
_OPENING = re.compile(r"(`{3,}+|~{3,5}+(?!~))\s*+(.*)")
_TAG = re.compile(r"[\w+#.{}-]{0,30}(?: +\w+=.*)?")
_QUOTES = re.compile(r"('{3}|\"{3}|[\u2018\u2019\xb4]{3}) ?(py(?:thon)?3?|bash|sh|text)?", re.I)
_STUCK_TAG = re.compile(r"^(?:python3?|py) ?(?=import |from \w|def |class )", re.I)
_BACKTICK_PROGRAM = re.compile(r"`{1,2} ?(?:python ?)?((?:import|from|def|class) [^`]*|)")
_QUOTE_MARK = re.compile(r" {0,3}>(?: |$)")
_CODE_TAGS = re.compile(r"(?:</?(?:pre|code)>)+")


@dataclass(frozen=True)
class Stretch:
    text: str
    # None outside fences; "" for a fence without a tag.
    tag: str | None


def stretches(text: str) -> Iterator[Stretch]:
    lines = list(_mend(text.split("\n")))
    position = 0
    # The parser is shown only the mended fences, or a traceback's `~~~^^` would open another.
    shown = (line if line.startswith(_FENCE) else "" for line in lines)
    for token in _MARKDOWN.parse("\n".join(shown) + "\n"):
        if token.type == "fence" and token.map:
            start, end = token.map
            content = lines[start + 1 : start + 1 + token.content.count("\n")]
            yield Stretch("\n".join(lines[position:start]), None)
            yield Stretch("\n".join(content), token.info.strip().lower())
            position = end
    yield Stretch("\n".join(lines[position:]), None)


def _mend(lines: list[str]) -> Iterator[str]:
    """The same text with every fence on a line of its own, and closed."""
    closer = ""
    quoted = False
    for number, written in enumerate(lines):
        line = normalise(written).replace("\n", " ")
        if not closer:
            quoted = bool(_QUOTE_MARK.match(line))
        if quoted and (mark := _QUOTE_MARK.match(line)):
            line = line[mark.end() :]
        if not closer:
            following = lines[number + 1] if number + 1 < len(lines) else ""
            opening = _opening(line, following) or _quotes_opening(line, lines, number)
            if opening is None:
                yield line
                continue
            before, closer, tag, line = opening
            yield from (before, _FENCE + tag)
            if not line:
                continue
        bare = line.strip()
        if TEMPLATE_HEADING.match(line) or (len(closer) == 1 and bare.startswith("```")):
            yield from (_FENCE, line if bare[0] == "#" else "")
            closer = ""
        elif bare.lower() in ("```python", "```py") and closer == "```":
            yield from (_FENCE, _FENCE + "python")
        elif (parts := _closing(line, closer)) is not None:
            yield from filter(None, (parts[0], _FENCE, parts[1]))
            closer = ""
        else:
            # Inside a fence, a line that needed no mending stays as it was written.
            yield written if line == normalise(written).replace("\n", " ") else line


def _opening(line: str, following: str) -> tuple[str, str, str, str] | None:
    """The text before an opening fence, what will close it, its tag, and code stuck to it."""
    bare = line.strip()
    if bare.startswith("<pre>"):
        return "", "</pre>", "", _CODE_TAGS.sub("", bare, count=1)
    program = _BACKTICK_PROGRAM.fullmatch(bare)
    if program and (program[1] or following.startswith(("import ", "from "))):
        return "", "`", "python", program[1]
    start = bare.find("```") if not bare.startswith("~~~") else 0
    match = _OPENING.match(bare, start) if start >= 0 else None
    if not match:
        return None
    marks, rest = match.groups()
    if marks[0] == "~" and not _TAG.fullmatch(rest):
        return None
    if marks[0] == "~" and following.lstrip().startswith(('File "', "~", "^")):
        return None  # a traceback's underline
    if start and "```" in rest:
        return None  # inline code
    if _TAG.fullmatch(rest):
        return bare[:start], marks, rest, ""
    return bare[:start], marks, "", _STUCK_TAG.sub("", rest)


def _quotes_opening(line: str, lines: list[str], number: int) -> tuple[str, str, str, str] | None:
    """Three quotes in place of backticks, unless they start a string in unfenced code."""
    found = _QUOTES.fullmatch(line.rstrip())
    if not found:
        return None
    earlier = (one for one in reversed(lines[max(number - 3, 0) : number]) if one.strip())
    before = next(earlier, "")
    is_in_code = statements([before], set())[0].kind == "code" or before.endswith(("(", ",", "="))
    # An odd number of them before it has opened a string, which this one ends.
    is_in_string = sum(one.count(found[1]) for one in lines[max(number - 200, 0) : number]) % 2
    if not found[2] and (is_in_code or is_in_string):
        return None
    return "", found[1], found[2] or "", ""


def _closing(line: str, closer: str) -> tuple[str, str] | None:
    """The code stuck before a closing fence, and the prose stuck after it."""
    bare = line.strip()
    if closer == "</pre>":
        before, found, after = line.partition(closer)
        return (before.removesuffix("</code>"), after) if found else None
    if _QUOTES.fullmatch(closer):
        return ("", "") if line.rstrip() in (closer, "```") else None
    if closer[0] == "~":
        # Longer runs, and indented ones, are the underlines of a traceback.
        return ("", "") if line.rstrip() in (closer, closer + "~") else None
    if bare.startswith(closer) or bare == "``":
        return "", bare.lstrip("`")
    if bare.endswith(closer) and (len(closer) > 1 or bare.count("`") % 2 or bare[-2:] == "``"):
        return line.rstrip().rstrip("`"), ""
    return None
