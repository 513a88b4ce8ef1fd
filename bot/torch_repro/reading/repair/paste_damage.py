"""Repairs that make pasted code parse, lost indentation included."""

import ast
import html
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

from torch_repro.reading.text.prompts import drop_magics
from torch_repro.reading.text.statements import open_brackets, statements
from torch_repro.source.logs import straighten_quotes
from torch_repro.source.names import count_faults
from torch_repro.source.syntax import parse

CUT_SHORT = "closed a last line that was cut short"

_BOLD_DUNDER = re.compile(r"\*\*(init|name|main|call|len|getitem|version)\*\*")
_LINE_NUMBER = re.compile(r"^ *\d+(?:[:|] ?| |$)", re.M)

# Beyond this, a guess at the structure is unlikely to be right.
MAX_LINES = 300
# Statements; few functions in a reproducer are longer.
_LOOK_AHEAD = 40

_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_STRING_OR_COMMENT = re.compile(r"""(?<![fF])"[^"\n]*"|(?<![fF])'[^'\n]*'|#.*""")
_ASSIGNED = re.compile(r"([\w, ()]{1,200})=(?!=)")
_METHOD = re.compile(r"(?:async )?def \w+ *\(\s*(?:self|cls|ctx)\b")
_OPENERS = {"elif": ("if", "elif"), "else": ("if", "elif", "except", "for", "while"),
            "except": ("try", "except"), "finally": ("try", "except", "else")}  # fmt: skip
_LEAVING = ("return", "raise", "break", "continue", "pass")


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


@dataclass(frozen=True)
class _Line:
    """One statement, with the comments and blank lines above it."""

    above: list[str]
    text: list[str]
    word: str
    names: list[str]
    assigned: set[str]
    opens: bool
    is_method: bool

    @property
    def after_gap(self) -> bool:
        return "" in self.above


def restore_indentation(code: str) -> str | None:
    """The reading with the fewest undefined names and misplaced statements, if any is valid."""
    raw = [line.strip() for line in code.split("\n")]
    lines = _lines(raw) if len(raw) <= MAX_LINES else None
    if not lines:
        return None
    readings = [_indent(lines, *choice) for choice in product((False, True), repeat=2)]
    faults = {
        text: count for text in dict.fromkeys(readings) if (count := count_faults(text)) is not None
    }
    return min(faults, key=faults.__getitem__, default=None)


def _lines(raw: list[str]) -> list[_Line] | None:
    lines, above = [], []
    found = statements(raw, set())
    for index, statement in enumerate(found):
        text = raw[statement.start : statement.end]
        if statement.kind == "text":
            return None
        if not text[0] or text[0].startswith("#"):
            above += text
            continue
        bare = _STRING_OR_COMMENT.sub("", " ".join(text))
        names = _NAME.findall(bare)
        target = _ASSIGNED.match(bare)
        # A decorator goes wherever the definition below it goes.
        below = (raw[later.start] for later in found[index : index + _LOOK_AHEAD])
        head = next((line for line in below if not line.startswith("@")), "")
        word = (_NAME.findall(head.removeprefix("async ")) or [""])[0]
        assigned = set(_NAME.findall(target[1])) if target and "(" not in target[1][1:] else set()
        is_method = bool(_METHOD.match(head if "(" not in head[-1:] else head + text[-1])) or (
            word == "def" and text[0] in ("@staticmethod", "@classmethod", "@property")
        )
        lines.append(_Line(above, text, word, names, assigned, statement.opens, is_method))
        above = []
    return lines


def _indent(lines: list[_Line], nest_functions: bool, long_bodies: bool) -> str:
    output: list[str] = []
    stack: list[int] = []
    for index, line in enumerate(lines):
        previous = lines[index - 1]
        if index and not previous.opens and not previous.text[0].startswith("@"):
            if line.word in _OPENERS:
                while stack and lines[stack.pop()].word not in _OPENERS[line.word]:
                    pass
            else:
                if stack and previous.word in _LEAVING:
                    stack.pop()
                while stack and _ends(lines, stack, index, nest_functions, long_bodies):
                    stack.pop()
        margin = "    " * len(stack)
        output += [margin + text if text else "" for text in [*line.above, line.text[0]]]
        output += [f"{margin}    {text}".rstrip() for text in line.text[1:]]
        if line.opens:
            stack.append(index)
    return "\n".join(output)


def _ends(lines: list[_Line], stack: list[int], index: int, nest: bool, long_bodies: bool) -> bool:
    """Whether the innermost open block ends before this line."""
    header, line = lines[stack[-1]], lines[index]
    owners = [lines[opener] for opener in stack if lines[opener].word in ("def", "class")]
    if header.word == "class":
        in_fields = not any(earlier.word == "def" for earlier in lines[stack[-1] : index])
        if line.word == "def":
            return not line.is_method
        return not in_fields or line.after_gap or _is_outside(line, owners)
    if _is_outside(line, owners):
        return True
    if line.word == "def":
        return not nest or header.is_method
    if "__name__" in header.names:
        return False
    rest = []
    for later in lines[index : index + _LOOK_AHEAD]:
        if _is_outside(later, owners) or (later.word == "def" and not nest):
            break
        rest.append(later)
        if later.word in ("return", *_OPENERS):
            break
    if header.word in _OPENERS.get(rest[-1].word, ())[:2]:
        return any(later.word == header.word for later in rest[:-1])
    if header.word == "def" and rest[-1].word == "return":
        return False
    if header.word in ("def", "for") and _uses(rest, _introduced(header)):
        return False
    if header.word == "def" and len(header.names) == 2:
        return False  # without parameters, it runs until something calls it
    if line.after_gap or line.word == "return":
        return True
    has_gaps = any(other.after_gap for other in lines)
    return not (long_bodies or has_gaps or header.word in ("with", "for"))


def _is_outside(line: _Line, owners: list[_Line]) -> bool:
    """It starts something new, or uses the function or class that is still open."""
    if line.is_method or line.word == "class" or (line.word == "if" and "__name__" in line.names):
        return True
    own_names = {owner.names[1] for owner in owners if len(owner.names) > 1}
    return not own_names.isdisjoint(line.names) and not {"self", "return"} & set(line.names)


def _introduced(header: _Line) -> set[str]:
    if header.word == "for" and "in" in header.names:
        return set(header.names[1 : header.names.index("in")]) - {"_"}
    return set(header.names[2:]) - {"torch", "None", "int", "float", "True", "False"}


def _uses(lines: list[_Line], names: set[str]) -> bool:
    """Whether one of the names is read before it is given a new value."""
    for line in lines:
        if any(line.names.count(name) > (name in line.assigned) for name in names):
            return True
        names = names - line.assigned
    return False
