"""Finds the code and the quotes inside a fence, whatever its tag says."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from torch_repro.reading.text import prompts
from torch_repro.reading.text.blocks import (
    Block,
    code_block,
    is_script,
    runs_of_code,
    session_blocks,
)
from torch_repro.reading.text.statements import Statement, statements
from torch_repro.source.logs import ENVIRONMENT_LINE, log_lines
from torch_repro.source.syntax import parse

# A script has at least this many statements to each line that is none; logs have far fewer.
_STATEMENTS_PER_STRAY = 3
# One option a line, for the longest of training commands.
_MAX_COMMAND_LINES = 30

_OTHER_LANGUAGES = {"diff", "patch", "c", "cpp", "c++", "cuda", "cmake", "yaml", "yml", "json",
                    "toml", "dockerfile", "java", "rust", "llvm", "mlir"}  # fmt: skip
_NOT_A_SCRIPT = re.compile(r"^(?:\(Pdb\+*\)|ipdb>|diff --git |@@ -\d|#include *[<\"])", re.M)
_DIFF = re.compile(r"^@@ -\d", re.M)
_OUTPUT_LABEL = re.compile(r"(?:Outputs?|Results?|Prints): *$", re.I)
_IMPORT = re.compile(r"\s*+(?:import \w|from [\w.]+ import )")
_ATTEMPTED_CODE = re.compile(
    r"\s*+(?!tensor\(|array\(|torch\.Size)"
    r"(?:[\w.]++(?:[(\[]| ?[-+*/]?= ?)|(?:def|class|for|if|with|while|return|import|print) "
    r"|[)\]}@])"
)


def fenced_blocks(text: str, tag: str) -> Iterator[Block]:
    lines = text.split("\n")
    is_other = tag in _OTHER_LANGUAGES or any(map(ENVIRONMENT_LINE.match, lines))
    if (tag in ("diff", "patch") or _DIFF.search(text)) and (tests := _added_tests(lines)):
        yield tests
    elif _NOT_A_SCRIPT.search(text) or (is_other and not _IMPORT.match(text)):
        yield Block("quote", text)
    elif is_script(whole := code_block(text)):
        yield whole
    elif prompts.has_prompts(lines):
        yield from session_blocks(lines)
    else:
        name, start = None, 0
        for number, line in enumerate(lines):
            if start == number > 0 and lines[number - 1].endswith("\\"):
                start += 1  # the command goes on
            elif (command := prompts.shell_command(line)) is not None:
                yield from _mixed(lines[start:number], name, after_command=start > 0)
                yield Block("quote", _continued(lines[number : number + _MAX_COMMAND_LINES]))
                name, start = prompts.listed_file(command), number + 1
        yield from _mixed(lines[start:], name, after_command=start > 0)


def _added_tests(lines: list[str]) -> Block | None:
    """The whole tests that a diff adds. Its other changes are to code that is not shown."""
    runs = (list(run) for added, run in groupby(lines, lambda line: line[:1] == "+") if added)
    codes = (textwrap.dedent("\n".join(line[1:] for line in run)).strip("\n") for run in runs)
    tests = [
        code
        for code in codes
        if (tree := parse(code))
        and tree.body
        and all(getattr(node, "name", "").lower().startswith("test") for node in tree.body)
    ]
    return code_block("\n\n\n".join(tests), "took the test that the diff adds") if tests else None


def _continued(lines: list[str]) -> str:
    return "\n".join(lines).replace("\\\n", " ").partition("\n")[0]


def _mixed(lines: list[str], name: str | None, after_command: bool) -> Iterator[Block]:
    """A script beside its output, a script with a mistake in it, or no script."""
    label = next((at for at, line in enumerate(lines) if _OUTPUT_LABEL.match(line)), 0)
    above = code_block("\n".join(lines[:label]), "left out text that is not code", name=name)
    if is_script(above) and not any(map(_IMPORT.match, lines[label:])):
        # The output of a library's objects often reads as a call.
        yield above
        yield Block("quote", "\n".join(lines[label + 1 :]))
        return
    whole = code_block("\n".join(lines), name=name)
    if is_script(whole):
        yield replace(whole, repairs=("removed shell commands", *whole.repairs))
        return
    logged = log_lines(lines)
    span = _span(statements(lines, logged), min(logged, default=len(lines)))
    code = [lines[statement.start] for statement in span if statement.kind == "code"]
    stray = [statement.start for statement in span if statement.kind == "text"]
    is_dense = len(code) >= _STATEMENTS_PER_STRAY * len(stray)
    if not any(map(_IMPORT.match, code)) and not (code and is_dense and not after_command):
        yield Block("quote", "\n".join(lines))
        return
    start, end = span[0].start, span[-1].end
    # A broken statement stays, to be named as the obstacle: without it, the script might pass.
    shown = {n for n in stray if n in logged or not _ATTEMPTED_CODE.match(lines[n])}
    kept = "\n".join(line for n, line in enumerate(lines[start:end], start) if n not in shown)
    block = code_block(kept, "left out text that is not code", name=name)
    if not is_dense and parse(block.text) is None:
        for part in runs_of_code(lines):
            yield replace(part, kind="quote") if part.kind == "prose" else part
    elif _goes_on_broken(lines, end, logged):
        yield whole
    else:
        yield Block("quote", "\n".join(lines[:start]))
        yield block
        yield Block("quote", "\n".join([*(lines[n] for n in sorted(shown)), *lines[end:]]))


def _span(found: list[Statement], first_log_line: int) -> list[Statement]:
    """From the first statement to the last, stopping at a log that follows a script."""
    code = [index for index, statement in enumerate(found) if statement.kind == "code"]
    before_log = [index for index in code if found[index].start < first_log_line]
    code = before_log if len(before_log) > 1 else code
    return found[code[0] : code[-1] + 1] if code else []


def _goes_on_broken(lines: list[str], end: int, logged: set[int]) -> bool:
    for number, line in enumerate(lines[end:], end):
        if line.strip() and not line.lstrip().startswith("#"):
            is_output = re.match(r"\w++ ?= ?(?:tensor\(|[-\d])", line)
            return number not in logged and not is_output and bool(_ATTEMPTED_CODE.match(line))
    return False
