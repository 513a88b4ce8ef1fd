"""Compares printed text by the values in it, and reads the values that comments give."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

# These differ between two right answers.
INCIDENTAL = re.compile(
    r"grad_fn=<\w*>|device='[\w:]*'|0x[0-9a-f]+|\btorch\.|\bnp\.\w+(?=\()"
    r"|\b\d+\.\d+\.\d+\S*"
)
TOKEN = re.compile(r"[A-Za-z_]\w*|-?inf\b|-?\d+\.?\d*(?:e[-+]?\d+)?")
TOKEN_OR_BRACKET = re.compile(rf"{TOKEN.pattern}|[\[\]{{}}]|^\(\)$")
NUMBER = re.compile(r"-?(?:\d|inf$)|nan$")
FRACTION = re.compile(r"-?\d+\.\d*(?:e[-+]?\d+)?")
ZERO = re.compile(r"-?0\.0*(?:e[-+]?0+)?")
MODULE = re.compile(r"\b[a-z_]+\.(?=[A-Za-z])")
SPAN = re.compile(r"`([^`]+)`")
FAULT = re.compile(r"(?<!=)\b(?:False|nan)\b")
NAMED_VALUE = re.compile(r"True|False|None|bool|b?float\d+\w*|u?int\d+|complex\d+")

# Relative and absolute, about ten times torch.testing's, since fused kernels reorder sums.
# The absolute ones also cover the four decimals to which tensors print.
LOW_PRECISION, SINGLE_PRECISION = (5e-2, 5e-2), (1e-3, 2e-4)
LOW_PRECISION_SIGN = re.compile(r"float16|float8|\bhalf\b|autocast|tf32|matmul_precision")

Tolerance = tuple[float, float]

_CUE = re.compile(
    r"(?P<expected>(?<!un)expect\w*|should\w*|want\w*|(?<!in)correct|instead of"
    r"|\bnot\b(?= [\d(\[t]))"
    r"|(?P<observed>\bactual\w*|\bgot\b|\bgets?\b|\bbut\b|\bobserved|\bprints\b)|(?P<unknown>\bvs\b)",
    re.IGNORECASE,
)


def tokens(text: str) -> list[str]:
    return TOKEN.findall(INCIDENTAL.sub(" ", text))


def values(text: str) -> list[str]:
    return [token for token in tokens(text) if is_value(token)]


def tolerance_for(*texts: str) -> Tolerance:
    return LOW_PRECISION if any(map(LOW_PRECISION_SIGN.search, texts)) else SINGLE_PRECISION


def compare(a: str, b: str, tolerance: Tolerance) -> Literal["agree", "differ", "unclear"]:
    """`unclear` where the words or the number of lines differ, and not plainly a value."""
    if a.count("\n") != b.count("\n") or "FakeTensor" in a + b:
        return "unclear"
    if not all_close(values(a), values(b), tolerance):
        return "differ"
    return "agree" if all_close(tokens(a), tokens(b), tolerance) else "unclear"


def gap(a: str, b: str) -> float:
    """The largest difference between their numbers, relative to the larger of each pair."""
    pairs = [(x, y) for x, y in zip(values(a), values(b), strict=False) if x != y]
    numbers = [
        (float(x), float(y)) for x, y in pairs if FRACTION.fullmatch(x) and FRACTION.fullmatch(y)
    ]
    gaps = [abs(x - y) / max(abs(x), abs(y)) for x, y in numbers if x != y]
    return max(gaps, default=1.0 if pairs else 0.0)


def shows(output: str, quoted: str) -> bool:
    """Whether each line of the quote is a line of the output, in order and to the digit."""
    wanted = [line for line in map(_with_brackets, quoted.split("\n")) if line]
    printed = iter(map(_with_brackets, output.split("\n")))
    return bool(wanted) and all(
        any(all_close(line, other, (0, 0)) for other in printed) for line in wanted
    )


def shows_apart_from_chance(output: str, quoted: str) -> bool:
    """For a script with unseeded numbers: all else must agree, and must itself show a fault."""
    return bool(FAULT.search(quoted)) and shows(
        FRACTION.sub("0", output), FRACTION.sub("0", quoted)
    )


def is_quoted_in(line: str, text: str) -> bool:
    """A short line counts only as a whole line of the text, where chance would not put it."""
    wanted = _with_brackets(line)
    return shows(text, line) if len(wanted) < 3 else _holds(_with_brackets(text), wanted)


def grants(wish: str, new: str, old: str) -> bool:
    """Whether only the new output is what a sentence says that it should be."""

    def plain(text: str) -> list[str]:
        return _with_brackets(MODULE.sub("", text).lower())

    def fits(output: str) -> bool:
        if spans := SPAN.findall(wish):
            return any(_ends_a_line(plain, output, span) for span in spans[:1])
        wanted, shown = values(wish), iter(values(output))
        if len(wanted) < 2 or "[" in wish:
            return _ends_a_line(values, output, wish)
        return all(any(_close(one, it, SINGLE_PRECISION) for it in shown) for one in wanted)

    return fits(new) and not fits(old)


def has_come_to_agree(new: str, old: str) -> bool:
    """Each line that has changed now has the numbers with which an unchanged line starts.

    A script often prints a reference beside the wrong value. Whole numbers may agree by chance.
    """
    before, after = ([values(line) for line in text.splitlines()] for text in (old, new))
    if len(before) != len(after):
        return False
    pairs = list(zip(before, after, strict=True))
    references = [one for one, other in pairs if one == other]

    def agrees(line: list[str]) -> bool:
        is_telling = any(FRACTION.fullmatch(one) and float(one) % 1 for one in line)
        return is_telling and any(
            all_close(line, one[: len(line)], SINGLE_PRECISION) for one in references
        )

    changed = [(one, other) for one, other in pairs if one != other]
    return bool(changed) and all(agrees(other) and not agrees(one) for one, other in changed)


def _ends_a_line(split: Callable[[str], list[str]], output: str, wanted: str) -> bool:
    """After a label, if any, and with no other value before it."""
    end = split(wanted)
    lines = (split(line.rpartition(": ")[2]) for line in (*output.splitlines(), output))
    return any(ends_with(one, end) and not any(map(is_value, one[: -len(end)])) for one in lines)


def differ_in_sign_of_zero(a: str, b: str) -> bool:
    pairs = zip(values(a), values(b), strict=False)
    return any(ZERO.fullmatch(x) and ZERO.fullmatch(y) and x[0] != y[0] for x, y in pairs)


def _holds(whole: Sequence[str], part: Sequence[str]) -> bool:
    return any(all_close(whole[at : at + len(part)], part, (0, 0)) for at in range(len(whole)))


def ends_with(shown: Sequence[str], quoted: Sequence[str]) -> bool:
    """For values. A label before them may hold a number of its own."""
    return bool(quoted) and all_close(shown[-len(quoted) :], quoted, (0, 0))


def includes(shown: Sequence[str], wanted: Sequence[str], tolerance: Tolerance) -> bool:
    """For values: each wanted one is shown, in any order."""
    return all(any(_close(one, other, tolerance) for other in shown) for one in wanted)


def _with_brackets(line: str) -> list[str]:
    """`[]` has no token, and is a value all the same."""
    return TOKEN_OR_BRACKET.findall(INCIDENTAL.sub(" ", line))


def is_value(token: str) -> bool:
    return bool(NUMBER.match(token) or NAMED_VALUE.fullmatch(token))


def all_close(a: Sequence[str], b: Sequence[str], tolerance: Tolerance) -> bool:
    return len(a) == len(b) and all(_close(x, y, tolerance) for x, y in zip(a, b, strict=True))


def _close(a: str, b: str, tolerance: Tolerance) -> bool:
    whole_numbers = a.lstrip("-").isdigit() and b.lstrip("-").isdigit()
    if a == b or whole_numbers or not (NUMBER.match(a) and NUMBER.match(b)):
        return a == b
    return math.isclose(float(a), float(b), rel_tol=tolerance[0], abs_tol=tolerance[1])


@dataclass(frozen=True)
class CommentedValues:
    observed: list[str]
    expected: list[str]


def values_in(comment: str) -> CommentedValues:
    """Each value takes the role of the cue before it. Without one, it is what was printed.

    A comment may give a value twice, and then the later one stands.
    """
    found: dict[str | None, list[str]] = {"observed": [], "expected": [], "unknown": []}
    role: str | None = "observed"
    position = 0
    for cue in _CUE.finditer(comment):
        found[role] = values(comment[position : cue.start()]) or found[role]
        role, position = cue.lastgroup, cue.end()
    found[role] = values(comment[position:]) or found[role]
    # "1.0 (correct)" and "1.0 as expected" name the right value after the fact.
    if role == "unknown" or (role == "expected" and not found["expected"]):
        return CommentedValues([], [])
    return CommentedValues(found["observed"], found["expected"])
