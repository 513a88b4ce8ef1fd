"""Restoring indentation that was lost in pasting."""

import re
from dataclasses import dataclass
from itertools import product

from torch_repro.reading.text.statements import statements
from torch_repro.source.names import count_faults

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
