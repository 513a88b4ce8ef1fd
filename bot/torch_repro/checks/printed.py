"""Compares printed text by its words, its brackets and its numbers."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

# These differ between two right answers.
INCIDENTAL = re.compile(
    r"(?<=grad_fn=)<\w*>|device='[\w:]*'|0x[0-9a-f]+|\btorch\.|\b\d+\.\d+\.\d+[\w.+]*"
    r"|# File: .*|(?<![\w)\]])/[\w.+-]+/[^\s,'\")]*(?:\", line \d+)?"
)
NUMPY_SCALAR = re.compile(r"\bnp\.(?:(True|False)_|(?:u?int|float)\d+\(([^()]*)\))")
TOKEN = re.compile(r"[A-Za-z_]\w*|-inf\b|-?\d+\.?\d*(?:e[-+]?\d{1,3}\b)?|[\[\]{}()]")
VALUE = re.compile(r"-?\d.*|-?inf|nan|True|False|None|bool|b?float\d+\w*|u?int\d+|complex\d+|\[")

# A hundred times float32's precision, since another kernel adds in another order.
TOLERANCE = 1e-5
# With fewer digits than these, the last one is the value, and not a rounding of it.
FEWEST_DIGITS, FEWEST_DECIMALS = 3, 2


@lru_cache(maxsize=4096)
def tokens(text: str) -> tuple[str, ...]:
    return tuple(TOKEN.findall(INCIDENTAL.sub(" ", NUMPY_SCALAR.sub(r"\1\2", text))))


def values(text: str) -> list[str]:
    return list(filter(VALUE.fullmatch, tokens(text)))


def words(text: str) -> list[str]:
    return [token for token in tokens(text) if token[0].isalpha() and not VALUE.fullmatch(token)]


def is_fraction(token: str) -> bool:
    return token.lstrip("-")[:1].isdigit() and not token.lstrip("-").isdigit()


def are_same(a: Sequence[str], b: Sequence[str], tolerance: float = TOLERANCE) -> bool:
    return len(a) == len(b) and all(_is_same(x, y, tolerance) for x, y in zip(a, b, strict=True))


def _is_same(a: str, b: str, tolerance: float) -> bool:
    """Each number is held to its own size, so no large neighbour can hide its error."""
    if a == b or not (is_fraction(a) and is_fraction(b)) or a.startswith("-") != b.startswith("-"):
        return a == b
    coarser = max(a, b, key=lambda number: Decimal(number).as_tuple().exponent)
    _, digits, exponent = Decimal(coarser).as_tuple()
    decimals = len(coarser.partition("e")[0].partition(".")[2])
    is_rounded = len(digits) >= FEWEST_DIGITS and decimals >= FEWEST_DECIMALS
    last_digit = float(f"1.001e{exponent}") if is_rounded and tolerance else 0
    return math.isclose(float(a), float(b), rel_tol=tolerance, abs_tol=last_digit)


def is_copy(quoted: str, line: str) -> bool:
    """To the digit. People add and drop parentheses, and a device's name can wrap one."""
    wanted, own = ([one for one in tokens(text) if one not in "()"] for text in (quoted, line))
    return are_same(wanted, own, 0) and bool(wanted or quoted.strip() == line.strip())


def shows(output: str, quoted: str) -> bool:
    """Whether each line of the quote is a line of the output, in order."""
    wanted, own = list(filter(tokens, quoted.split("\n"))), iter(output.split("\n"))
    return bool(wanted) and all(any(is_copy(one, line) for line in own) for one in wanted)
