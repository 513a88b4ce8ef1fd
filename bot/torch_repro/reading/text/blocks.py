"""The pieces of a post: code, quoted text and prose."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from torch_repro.reading.repair.paste_damage import mend, undo_markup
from torch_repro.reading.text import prompts
from torch_repro.reading.text.fences import TEMPLATE_HEADING
from torch_repro.reading.text.statements import kind_of, statements
from torch_repro.source.logs import log_lines, normalise, with_plain_line_ends
from torch_repro.source.syntax import parse

_STRING = re.compile(r""""[^"\n]{0,500}"|'[^'\n]{0,500}'""")

_STUCK_TAG = re.compile(r"^python(?=import |from )")
_COMMENT = re.compile(r"\s*+# ")
_STILL_CODE = re.compile(r"\s++\S|#(?!#)|pass$|return$")


@dataclass(frozen=True)
class Block:
    # "quote" is fenced text that is not code: a log, output, a traceback or a command.
    kind: Literal["code", "quote", "prose"]
    text: str
    repairs: tuple[str, ...] = ()
    # The file name, where a shell command or a gist gives one.
    name: str | None = None
    heading: str = ""
    # The end of the prose just before it, and the start of the prose just after.
    lead: str = ""
    trail: str = ""
    # Its last line ended in the middle of a statement.
    cut_short: bool = False


def code_block(text: str, *repairs: str, name: str | None = None) -> Block:
    mended = mend(text)
    return Block("code", mended.code, (*repairs, *mended.repairs), name, cut_short=mended.cut_short)


def script_block(text: str, name: str | None = None) -> Block:
    """Valid Python stays as it is written, with any odd character in its strings."""
    written = with_plain_line_ends(text)
    block = code_block(written, name=name)
    tree, plain = parse(block.text), code_block(normalise(text), name=name)
    other = parse(plain.text)
    if tree and "\0" not in written and not (other and ast.dump(other) == ast.dump(tree)):
        return block
    return plain if tree else noting_changed_strings(plain, written)


def noting_changed_strings(block: Block, written: str) -> Block:
    """Odd characters elsewhere in a script only keep it from parsing, and mean nothing."""
    if block.kind != "code" or normalise(written) == written:
        return block
    odd = (text for text in _STRING.findall(written) if normalise(text) != text)
    if any(normalise(text) in block.text for text in odd):
        return replace(block, repairs=(*block.repairs, "replaced invisible characters in a string"))
    return block


def is_script(block: Block) -> bool:
    """It parses, does something, and holds no output."""
    tree = parse(block.text)
    kinds = {kind_of(statement) for statement in tree.body} if tree else set()
    return "code" in kinds and "text" not in kinds


def session_blocks(lines: list[str]) -> Iterator[Block]:
    """A REPL or IPython session, as what was typed and what was shown."""
    first = next(number for number, line in enumerate(lines) if prompts.is_prompt(line))
    transcript = prompts.read_transcript(lines)
    repairs = ["removed interpreter prompts"]
    repairs += ["printed the values that the prompt showed"] if transcript.echoes else []
    before = code_block("\n".join(lines[:first]))
    if is_script(before) and not is_script(code_block(transcript.code)):
        # Some people mark a script's output with the prompt.
        yield replace(before, repairs=("left out text that is not code", *before.repairs))
        yield Block("quote", transcript.code)
    elif is_script(before):
        yield code_block(f"{before.text}\n{transcript.code}", *repairs)
    else:
        yield Block("quote", "\n".join(lines[:first]))
        yield code_block(transcript.code, *repairs)
    yield Block("quote", transcript.output)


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
