"""One post as a sequence of code, quoted text and prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from torch_repro.reading import prompts
from torch_repro.reading.fences import TEMPLATE_HEADING, stretches
from torch_repro.reading.limits import normalise, straighten_quotes
from torch_repro.reading.logs import log_lines
from torch_repro.reading.statements import Statement, kind_of, statements
from torch_repro.reading.syntax import parse
from torch_repro.reading.tidying import tidy

# The last sentence or two before a block say what it is.
LEAD_LENGTH = 300

_OTHER_LANGUAGES = {"diff", "patch", "c", "cpp", "c++", "cuda", "cmake", "yaml", "yml", "json",
                    "toml", "dockerfile", "java", "rust", "llvm", "mlir"}  # fmt: skip
_NOT_A_SCRIPT = re.compile(r"^(?:\(Pdb\+*\)|ipdb>|diff --git |@@ -\d|#include *[<\"])", re.M)
_HEADING = re.compile(r"^(?:#{1,6} +(.{1,100})|\*\*([^*\n]{1,60})\*\*:?) *$", re.M)
_IMPORT = re.compile(r"^[ \t]*+(?:import \w|from [\w.]+ import )", re.M)
_PRINTED = re.compile(r"\s*+(?:[-\d(\[<]|tensor\(|torch\.Size|True|False|None|[\w ]{1,40}: )")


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


def blocks_of(text: str) -> list[Block]:
    found: list[Block] = []
    for stretch in stretches(normalise(text)):
        if stretch.tag is None:
            found += _loose(stretch.text)
        elif stretch.tag in _OTHER_LANGUAGES and not _IMPORT.match(stretch.text):
            found.append(Block("quote", stretch.text))
        else:
            found += _fenced(stretch.text)
        for program in prompts.python_c_programs(straighten_quotes(stretch.text)):
            found.append(code_block(program, "took the code from python -c"))
    return _in_context([block for block in found if block.text.strip()])


def code_block(text: str, *repairs: str, name: str | None = None) -> Block:
    code, needed = tidy(text)
    return Block("code", code, (*repairs, *needed), name)


def _fenced(text: str) -> Iterator[Block]:
    lines = text.split("\n")
    if _NOT_A_SCRIPT.search(text):
        yield Block("quote", text)
    elif (whole := code_block(text)) and _is_script(whole):
        yield whole
    elif prompts.has_prompts(lines):
        yield from _transcript(lines)
    else:
        name, start = None, 0
        for number, line in enumerate([*lines, "$ exit"]):
            if (command := prompts.shell_command(line)) is not None:
                yield from _mixed(lines[start:number], name, after_command=start > 0)
                yield Block("quote", "\n".join(lines[number : number + 1]))
                name, start = prompts.listed_file(command), number + 1


def _is_script(block: Block) -> bool:
    tree = parse(block.text)
    kinds = {kind_of(statement) for statement in tree.body} if tree else set()
    return "code" in kinds and "text" not in kinds


def _transcript(lines: list[str]) -> Iterator[Block]:
    first = next(number for number, line in enumerate(lines) if prompts.is_prompt(line))
    transcript = prompts.read_transcript(lines)
    before = code_block("\n".join(lines[:first]))
    if _is_script(before):
        yield code_block(f"{before.text}\n{transcript.code}", "removed interpreter prompts")
    else:
        yield Block("quote", "\n".join(lines[:first]))
        yield code_block(transcript.code, "removed interpreter prompts")
    yield Block("quote", transcript.output)


def _mixed(lines: list[str], name: str | None, after_command: bool) -> Iterator[Block]:
    """A fence that holds a script beside its output, a script with a mistake, or no script."""
    whole = code_block("\n".join(lines), name=name)
    if _is_script(whole):
        yield replace(whole, repairs=("removed shell commands", *whole.repairs))
        return
    logged = log_lines(lines)
    found = statements(lines, logged)
    if (first_log := min(logged, default=0)) > 0 and _code_count(found, first_log) > 1:
        found = [statement for statement in found if statement.start < first_log]
    code = [statement for statement in found if statement.kind == "code"]
    span = found[found.index(code[0]) : found.index(code[-1]) + 1] if code else []
    stray = [statement.start for statement in span if statement.kind == "text"]
    start, end = (span[0].start, span[-1].end) if span else (0, 0)
    has_import = _IMPORT.search("\n".join(lines[s.start] for s in code))
    if not span or 3 * len(stray) > len(code) or (not has_import and (after_command or logged)):
        if not (has_import and span):
            yield Block("quote", "\n".join(lines))
            return
    shown = {number for number in stray if _PRINTED.match(lines[number]) or number in logged}
    kept = [line for number, line in enumerate(lines[start:end], start) if number not in shown]
    block = code_block("\n".join(kept), "left out text that is not code", name=name)
    if 3 * len(stray) > len(code) and parse(block.text) is None:
        yield from (replace(b, kind="quote") if b.kind == "prose" else b for b in _runs(lines))
        return
    if end < len(lines) and _is_broken_code(lines[end:], logged, end):
        block = whole
    yield Block("quote", "\n".join(lines[:start]))
    yield block
    yield Block("quote", "\n".join([*(lines[number] for number in sorted(shown)), *lines[end:]]))


def _code_count(found: list[Statement], before: int) -> int:
    return sum(statement.kind == "code" and statement.start < before for statement in found)


def _is_broken_code(rest: list[str], logged: set[int], offset: int) -> bool:
    """Whether what follows the last good statement is a bad one, which must not just vanish."""
    for number, line in enumerate(rest, offset):
        if line.strip() and not line.lstrip().startswith("#"):
            looks_like_code = re.match(r"\s*+[\w.]+(?:\(| = )", line) and not _PRINTED.match(line)
            return number not in logged and bool(looks_like_code)
    return False


def _loose(text: str) -> Iterator[Block]:
    lines = text.split("\n")
    paragraphs = [list(group) for _, group in groupby(lines, key=lambda line: not line.strip())]
    for is_session, group in groupby(paragraphs, key=prompts.has_prompts):
        part = [line for paragraph in group for line in paragraph]
        if is_session:
            first = next(number for number, line in enumerate(part) if prompts.is_prompt(line))
            yield from _runs(part[:first])
            yield from _transcript(part[first:])
        else:
            yield from _runs(part)


def _runs(lines: list[str]) -> Iterator[Block]:
    """Unfenced code: each unbroken run of statements that is more than a stray line."""
    headings = {number for number, line in enumerate(lines) if TEMPLATE_HEADING.match(line)}
    bare = [re.sub(r"^python(?=import |from )", "", line) for line in lines]
    position = 0
    found = statements(bare, log_lines(lines) | headings)
    for _, group in groupby(found, key=lambda statement: statement.kind == "text"):
        run = list(group)
        code = [statement for statement in run if statement.kind == "code"]
        if not code:
            continue
        start, end = code[0].start, code[-1].end
        while start > run[0].start and re.match(r"\s*+# ", lines[start - 1]):
            start -= 1
        while end < run[-1].end and re.match(r"\s+\S|#(?!#)|pass$|return$", lines[end]):
            end += 1
        text = "\n".join(bare[start:end])
        if len(code) > 1 or "torch" in text:
            yield Block("prose", "\n".join(lines[position:start]))
            yield code_block(text)
            position = end
    yield Block("prose", "\n".join(lines[position:]))


def _in_context(found: list[Block]) -> list[Block]:
    found = [b if b.kind == "code" else replace(b, text=straighten_quotes(b.text)) for b in found]
    heading, placed = "", []
    for index, block in enumerate(found):
        before = found[index - 1] if index else None
        after = found[index + 1] if index + 1 < len(found) else None
        lead = before.text.strip()[-LEAD_LENGTH:] if before and before.kind == "prose" else ""
        trail = after.text.strip()[:LEAD_LENGTH] if after and after.kind == "prose" else ""
        placed.append(replace(block, heading=heading, lead=lead, trail=trail))
        if block.kind == "prose":
            heading = ["".join(groups) for groups in [heading, *_HEADING.findall(block.text)]][-1]
    return placed
