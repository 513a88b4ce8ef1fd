"""Code that stands among prose, without a fence."""

import re
from collections.abc import Iterator
from itertools import groupby

from torch_repro.code.logs import log_lines
from torch_repro.reading.repair.paste_damage import undo_markup
from torch_repro.reading.text import prompts
from torch_repro.reading.text.blocks import Block, code_block, session_blocks
from torch_repro.reading.text.fences import TEMPLATE_HEADING
from torch_repro.reading.text.statements import statements

_STUCK_TAG = re.compile(r"^python(?=import |from )")
_COMMENT = re.compile(r"\s*+# ")
_STILL_CODE = re.compile(r"\s++\S|#(?!#)|pass$|return$")


def loose_blocks(text: str) -> Iterator[Block]:
    lines = text.split("\n")
    paragraphs = [list(group) for _, group in groupby(lines, key=lambda line: not line.strip())]
    start = position = 0
    session = None
    for paragraph in paragraphs:
        if prompts.has_prompts(paragraph):
            if session is None:
                session = position + [*map(prompts.is_prompt, paragraph)].index(True)
                yield from runs_of_code(lines[start:session])
        elif session is not None and paragraph[0].strip():
            yield from session_blocks(lines[session:position])
            start, session = position, None
        position += len(paragraph)
    yield from runs_of_code(lines[start:]) if session is None else session_blocks(lines[session:])


def runs_of_code(lines: list[str]) -> Iterator[Block]:
    """Each unbroken run of statements that is more than a stray line, and the prose between."""
    headings = {number for number, line in enumerate(lines) if TEMPLATE_HEADING.match(line)}
    bare = [_STUCK_TAG.sub("", line) for line in lines]
    found = statements([undo_markup(line) for line in bare], log_lines(lines) | headings)
    position = 0
    for _, group in groupby(found, key=lambda statement: statement.kind == "text"):
        run = list(group)
        code = [statement for statement in run if statement.kind == "code"]
        if not code:
            continue
        start, end = code[0].start, code[-1].end
        while start > run[0].start and _COMMENT.match(lines[start - 1]):
            start -= 1
        while end < run[-1].end and _STILL_CODE.match(lines[end]):
            end += 1
        text = "\n".join(bare[start:end])
        if len(code) > 1 or "torch" in text:
            yield Block("prose", "\n".join(lines[position:start]))
            yield code_block(text)
            position = end
    yield Block("prose", "\n".join(lines[position:]))
