"""All that a report quotes or wishes for, without telling what each piece is.

The runs give these their meaning: a passage counts where the reporter's build does what it says.
"""

import ast
import re
from collections.abc import Iterator

from torch_repro.reading.claim import phrases
from torch_repro.reading.claim.quotations import quotations_of, role_in
from torch_repro.reading.text.posts import Post
from torch_repro.source import logs
from torch_repro.source.syntax import parse
from torch_repro.source.traits import comments

MOST_PASSAGES, MOST_LINES, LONGEST_LINE = 24, 30, 400

_SPAN = re.compile(r"`([^`\n]{1,300})`")
_VALUE = re.compile(r"(?<![\w.])\d|\b(?:True|False|None|nan|inf)\b|Error|[\[<]")
_WISH = re.compile(
    r"(?:\b(?:should|ought to|must) (?:\w+ly |also )?"
    r"(?:be|print|return|give|equal|produce|output)\b"
    r"|(?<!un)(?<!not )(?<!as )\bexpect(?:ed)?\b)((?:`[^`\n]*`|[^`\n;])*?)"
    r"(?=\b(?:but|instead|not|got|actual|while|whereas|because|since|when)\b"
    r"|(?<=\d )as\b|[;\n]|\.\s|\.?$)",
    re.IGNORECASE,
)


def passages_of(title: str, body: Post, script: str) -> tuple[str, ...]:
    blocks = (one.text for one in quotations_of(body) if one.role in ("observed", "unknown"))
    # Output with calls in it can be taken for a damaged script.
    broken = (text for text in body.texts("code") if not parse(text))
    sentences = re.split(r"[.!?]\s|\n", "\n".join(body.texts("prose")))
    remarks = [one for one in (*comments(script).values(), *sentences) if not _is_wish(one)]
    spans = (span for one in remarks for span in _SPAN.findall(one))
    commented = (one for one in comments(script).values() if one in remarks)
    told = phrases.told_exceptions(body.words)
    found = map(
        _shortened, (*blocks, *broken, *_bare_strings(script), *commented, *spans, *told, title)
    )
    return (*dict.fromkeys(filter(_VALUE.search, found)),)[:MOST_PASSAGES]


def wishes_of(body: Post, script: str) -> tuple[str, ...]:
    texts = (*body.texts("prose"), *comments(script).values())
    lines = (line[: logs.MAX_LINE] for text in texts for line in text.split("\n"))
    found = (wish.strip(" :,") for line in lines for wish in _WISH.findall(line))
    return (*dict.fromkeys(filter(_VALUE.search, found)),)[:MOST_PASSAGES]


def _is_wish(sentence: str) -> bool:
    return role_in(sentence[: logs.MAX_LINE]) == "expected" or phrases.says_it_works(sentence)


def _bare_strings(script: str) -> Iterator[str]:
    """People paste a script's output into it between triple quotes."""
    tree = parse(script)
    values = (one.value for one in tree.body if isinstance(one, ast.Expr)) if tree else ()
    return (str(one.value) for one in values if isinstance(one, ast.Constant))


def _shortened(text: str) -> str:
    """Without the frames of a traceback, whose end says the most."""
    lines = [line[:LONGEST_LINE].rstrip() for line in text.split("\n") if line.strip()]
    if any(map(logs.ENVIRONMENT_LINE.match, lines)):
        return ""
    if any("Traceback" in line or logs.FRAME.match(line) for line in lines):
        starts = [at for at, line in enumerate(lines) if logs.ERROR_LINE.match(line)]
        return "\n".join(lines[starts[-1] :][:4] if starts else lines[-4:])
    return "\n".join(lines[:MOST_LINES])
