"""Telling statements from prose and output, line by line, whatever their indentation."""

import ast
import re
from dataclasses import dataclass
from typing import Literal

from torch_repro.source.logs import straighten_quotes
from torch_repro.source.syntax import dotted, is_past_limits, parse

# Bounds the search for a closing bracket; a longer statement is found only in a block that parses.
MAX_STATEMENT_LINES = 100
# Lines that fail as the start of a statement are tried again as its second line, and so on.
# This many readings of the text keep that linear.
_REREADINGS = 5

_TOKEN = re.compile(r"""\"\"\"|'''|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|#.*|[()\[\]{}]""")
_CLAUSE = {"elif": "if 0: pass\n", "else": "if 0: pass\n", "except": "try: pass\n",
           "finally": "try: pass\n", "case": "match 0:\n "}  # fmt: skip
_PRINTED_CALLS = {"tensor", "array", "torch.Size", "device", "Parameter", "FakeTensor"}
_WORD = re.compile(r"\w*")
_MAY_BE_CODE = re.compile(
    r"[=(:\[.@\"']|^(?:import|from|return|raise|del|assert|yield|global|nonlocal) "
)

# "filler" is valid in a script but no evidence of one: a comment, a blank line, a bare name.
Kind = Literal["code", "filler", "text"]


@dataclass(frozen=True)
class Statement:
    start: int
    end: int
    kind: Kind
    # It ends with a colon, and needs a body.
    opens: bool = False


def statements(lines: list[str], not_code: set[int]) -> list[Statement]:
    """Every line, in exactly one statement."""
    lines = [straighten_quotes(line) for line in lines]
    budget = _REREADINGS * sum(map(len, lines)) + 10_000
    found, start = [], 0
    while start < len(lines):
        statement = Statement(start, start + 1, "text")
        if start not in not_code:
            end, cost = _statement_end(lines, start, MAX_STATEMENT_LINES if budget > 0 else 1)
            budget -= cost
            kind, opens = _kind("\n".join(lines[start:end]).strip())
            if kind != "text":
                statement = Statement(start, end, kind, opens)
        found.append(statement)
        start = statement.end
    return found


def open_brackets(code: str) -> str:
    stack: list[str] = []
    for token in _TOKEN.findall(code):
        if token in ("(", "[", "{"):
            stack.append(token)
        elif token in (")", "]", "}") and stack:
            stack.pop()
    return "".join(stack)


def _statement_end(lines: list[str], start: int, reach: int) -> tuple[int, int]:
    """The line after the statement, and the number of characters read to find it."""
    depth, cost, quote = 0, 0, ""
    for number in range(start, min(start + reach, len(lines))):
        line, position = lines[number], 0
        cost += len(line) + 1
        while True:
            if quote:
                if (close := line.find(quote, position)) < 0:
                    break
                position, quote = close + 3, ""
            if not (token := _TOKEN.search(line, position)):
                break
            position = token.end()
            quote = token[0] if token[0] in ('"""', "'''") else ""
            depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth <= 0 and not quote and not line.endswith("\\"):
            return number + 1, cost
    return start + 1, cost


def _kind(text: str) -> tuple[Kind, bool]:
    if not text or text[0] == "#" or text in ("...", "pass", "break", "continue", "return"):
        return "filler", False
    if not _MAY_BE_CODE.search(text) and text != "raise":
        return "text", False
    if text[0] == "@":
        return ("code" if parse(text + "\ndef f(): pass") else "text"), False
    word = _WORD.findall(text[:10])[0]
    text = _CLAUSE.get(word, "") + text if ":" in text else text
    ending = "\nfinally: pass" if word == "try" else ""
    if tree := parse(text + ending):
        return (kind_of(tree.body[-1]) if tree.body else "filler"), False
    if is_past_limits(text):
        # It stays in its script, which is then refused: without it, the script might pass.
        return "code", False
    body = "\n  case _: pass" if word == "match" else "\n  pass"
    return ("code", True) if ":" in text and parse(text + body + ending) else ("text", False)


def kind_of(node: ast.stmt) -> Kind:
    """Output such as `tensor([1.])` and `loss: 0.5` is valid Python too."""
    if isinstance(node, ast.AnnAssign) and node.value is None:
        is_type = isinstance(node.annotation, ast.Name | ast.Attribute | ast.Subscript | ast.BinOp)
        return "filler" if is_type else "text"
    if not isinstance(node, ast.Expr):
        return "code"
    value = node.value
    while isinstance(value, ast.Tuple | ast.List) and value.elts:
        value = value.elts[0]
    if isinstance(value, ast.Call):
        name = dotted(value.func)
        # No script makes an exception only to drop it.
        is_error = re.fullmatch(r"(?:[a-z_]+\.)*[A-Z]\w*(?:Error|Exception)", name)
        return "text" if is_error or name in _PRINTED_CALLS else "code"
    if isinstance(value, ast.Constant):
        return "filler" if isinstance(value.value, str) or value.value is ... else "text"
    return "code" if isinstance(value, ast.Yield | ast.Await) else "filler"
