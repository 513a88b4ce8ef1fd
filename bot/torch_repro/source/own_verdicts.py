"""How a script tells the result of its own check: in words, or by its exit status."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from torch_repro.source.syntax import is_main_guard, parse
from torch_repro.source.top_level import is_exit, lines_of
from torch_repro.source.traits import comments

_WORDS = "bug|mismatch|fail(?:ed|ure|s)?|wrong|incorrect|reproduced|diverge[ds]|inconsistent"
_ALARM = re.compile(
    rf"^\W*(?i:{_WORDS})\b(?! *(?:count|rate|=))|\b(?:{_WORDS.upper()})\b|[\u274c\u2717]"
)
_ALL_CLEAR = re.compile(
    r"\b(?:no|not|never)[ _](?:\w+[ _])?(?:bug|mismatch|fail|reproduc|repro\b|present|diverge)"
    r"|\bfixed\b|\bas expected|\bexpected (?:to )?fail",
    re.IGNORECASE,
)
_CHECK = re.compile(r"assert|\braises?\b|exit\(|\.fail\(")
_ZERO_MEANS_BUG = re.compile(
    r"\b(?:exit|return)\w*(?: \w+)?\W{0,3}0\b[^,;.\n]{0,30}(?:bug|repro)", re.IGNORECASE
)


@lru_cache(maxsize=16)
def alarms_of(script: str) -> list[str]:
    """The texts that it prints only where a comparison has gone wrong."""
    tree = parse(script)
    nodes = list(ast.walk(tree)) if tree else []
    branches = (one for one in nodes if isinstance(one, ast.If | ast.IfExp) and _compares(one))
    inside = {id(text) for branch in branches for text in _texts(branch)}
    elsewhere = " ".join(str(one.value) for one in _texts(*nodes[:1]) if id(one) not in inside)
    texts = (str(one.value).strip() for one in _texts(*nodes[:1]) if id(one) in inside)
    return [
        text
        for text in texts
        if _ALARM.search(text) and not says_all_clear(text) and text not in elsewhere
    ]


def has_checks(script: str) -> bool:
    return bool(_CHECK.search(script) or alarms_of(script))


def demands_error(script: str) -> bool:
    """Here it is a clean exit that shows the error to be raised."""
    return bool(re.search(r"\bassertRaises\w*\(|\braises\(", script))


def lines_that_must_raise(script: str, check: int) -> set[int]:
    """For a check in a `try` that fails whenever it is reached: the lines that must skip it."""
    tree = parse(script)
    for attempt in (one for one in ast.walk(tree) if isinstance(one, ast.Try)) if tree else ():
        last = (attempt.orelse or attempt.body)[-1]
        is_false = isinstance(last, ast.Assert) and not getattr(last.test, "value", True)
        if (is_false or isinstance(last, ast.Raise)) and check in lines_of([last]):
            return {*lines_of([one for one in attempt.body if one is not last])}
    return set()


def says_all_clear(text: str) -> bool:
    return bool(_ALL_CLEAR.search(text))


def says_zero_means_bug(script: str) -> bool:
    said = (_ZERO_MEANS_BUG.search(one) for one in comments(script).values())
    return any(one and not says_all_clear(one[0]) for one in said)


def exits_by_itself(script: str, reached: tuple[int, ...] | None) -> bool:
    """It got to an exit of its own, and not to that of a test runner."""
    tree = parse(script)
    simple = (
        (one for one in ast.walk(tree) if isinstance(one, ast.Expr | ast.Raise)) if tree else ()
    )
    exits = (one for one in simple if is_exit(one) and "pytest" not in ast.unparse(one))
    return any(reached is None or one.lineno in reached for one in exits)


def is_conditional(script: str, line: int) -> bool:
    """The line runs only if a comparison of the script's turns out so."""
    tree = parse(script)
    branches = (one for one in ast.walk(tree) if isinstance(one, ast.If)) if tree else ()
    return any(line in lines_of([one]) and _compares(one) for one in branches)


def _compares(branch: ast.If | ast.IfExp) -> bool:
    """A test against a text or of the machine chooses what to run, and checks no result."""
    chooses = any(_texts(branch.test)) or re.search(
        "available|version|verbose", ast.unparse(branch.test)
    )
    return not (chooses or is_main_guard(branch))


def _texts(*roots: ast.AST) -> Iterator[ast.Constant]:
    nodes = (one for root in roots for one in ast.walk(root))
    return (one for one in nodes if isinstance(one, ast.Constant) and isinstance(one.value, str))
