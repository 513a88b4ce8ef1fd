"""Repairs that make pasted code parse."""

import ast
import html
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from torch_repro.reading.repair.indentation import restore_indentation
from torch_repro.reading.text.prompts import drop_magics
from torch_repro.reading.text.statements import open_brackets
from torch_repro.source.logs import straighten_quotes
from torch_repro.source.syntax import parse

CUT_SHORT = "closed a last line that was cut short"

_BOLD_DUNDER = re.compile(r"\*\*(init|name|main|call|len|getitem|version)\*\*")
_LINE_NUMBER = re.compile(r"^ *\d+(?:[:|] ?| |$)", re.M)


@dataclass(frozen=True)
class Mended:
    # It may still not parse.
    code: str
    repairs: tuple[str, ...]
    cut_short: bool = False


def mend(code: str) -> Mended:
    code = _straighten(_without_trailing_spaces(code).strip("\n"))
    repairs: list[str] = []
    for name, repair in _CLEANING:
        if parse(code) is None and (repaired := repair(code)) != code:
            code = repaired
            repairs.append(name)
    if parse(code) is None:
        for name, guess in _GUESSES:
            if (guessed := guess(code)) and parse(guessed):
                return Mended(guessed, (*repairs, name), guess is _close_brackets)
    return Mended(code.strip("\n"), tuple(repairs))


def _without_trailing_spaces(code: str) -> str:
    """They stay only where they are the content of a string."""
    bare = "\n".join(line.rstrip() for line in code.split("\n"))
    tree = parse(code) if bare != code else None
    other = tree and parse(bare)
    return code if tree and not (other and ast.dump(other) == ast.dump(tree)) else bare


def _straighten(code: str) -> str:
    """Curly quotes stay only where they are the content of a string."""
    straight = straighten_quotes(code)
    if straight == code or not (tree := parse(textwrap.dedent(code))):
        return straight
    other = parse(textwrap.dedent(straight))
    return straight if other and ast.dump(other) == ast.dump(tree) else code


def undo_markup(code: str) -> str:
    code = _BOLD_DUNDER.sub(r"__\1__", code).replace("\\_", "_")
    return html.unescape(code) if re.search("&(?:gt|lt|quot);", code) else code


def _drop_line_numbers(code: str) -> str:
    lines = [line for line in code.split("\n") if line.strip()]
    numbered = len(lines) > 2 and all(_LINE_NUMBER.match(line) for line in lines)
    return _LINE_NUMBER.sub("", code) if numbered else code


def _expand_tabs(code: str) -> str:
    return code.expandtabs(4)


def _dedent_after_first_line(code: str) -> str:
    """A selection that starts at the first word leaves only that line without its margin."""
    first, _, rest = code.partition("\n")
    return f"{first.lstrip()}\n{textwrap.dedent(rest)}"


def _dedent_after_imports(code: str) -> str:
    lines = code.split("\n")
    others = (n for n, line in enumerate(lines) if line and not line.startswith(("import", "from")))
    first = next(others, 0)
    return "\n".join([*lines[:first], textwrap.dedent("\n".join(lines[first:]))])


def _restore_lost_indentation(code: str) -> str | None:
    # Where a body is still indented, the fault is something else, and a guess would hide it.
    lines = [line for line in code.split("\n") if line.strip()]
    bodies = (after for line, after in pairwise(lines) if line.endswith(":"))
    kept = [body.startswith((" ", "\t")) for body in bodies]
    return restore_indentation(code) if 2 * sum(kept) <= len(kept) else None


def _close_brackets(code: str) -> str:
    closers = open_brackets(code)[::-1].translate(str.maketrans("([{", ")]}"))
    return code + closers


_CLEANING: tuple[tuple[str, Callable[[str], str]], ...] = (
    ("removed line numbers", _drop_line_numbers),
    ("removed notebook commands", drop_magics),
    ("dedented", textwrap.dedent),
    ("removed Markdown and HTML escapes", undo_markup),
)
_GUESSES: tuple[tuple[str, Callable[[str], str | None]], ...] = (
    ("replaced tabs", _expand_tabs),
    ("dedented", _dedent_after_first_line),
    ("dedented", _dedent_after_imports),
    (CUT_SHORT, _close_brackets),
    ("restored lost indentation", _restore_lost_indentation),
)
