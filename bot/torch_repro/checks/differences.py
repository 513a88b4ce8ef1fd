"""How two attempts of one script differ, apart from noise. No claim has a part in this."""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from torch_repro.checks import printed
from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.excerpts import one_line, source_line
from torch_repro.checks.failures import Failure, is_same_error
from torch_repro.model.finding import ShownBehaviour
from torch_repro.source.measuring import incidental_lines
from torch_repro.source.syntax import parse

# The output of child processes and of compiled code, which no line can be found for.
UNTRACED = 0
WHOLE_LINE = -1
# Each is a line of the script, with the position of a token in what it prints.
Noise = frozenset[tuple[int, int]]

PATH = re.compile(r"# File: .*|(?<![\w)\]])/[\w.+-]+/[^\s,'\")]*(?:\", line \d+)?")
RUNS_TESTS = re.compile(r"pytest\.main|unittest\.main|run_tests\(|TestRunner")
SHOWN_LINES = 3


@dataclass(frozen=True)
class Difference:
    first: ShownBehaviour
    second: ShownBehaviour
    # Where only the output differs: the script's lines, and what only one side printed there.
    lines: frozenset[int] = frozenset()
    only_first: tuple[str, ...] = ()
    only_second: tuple[str, ...] = ()


def noise_in(twins: Iterable[Sequence[Behaviour]]) -> Noise:
    """Each sequence holds attempts on one build, with one seed."""
    noise = set()
    for first, *others in twins:
        for other in others:
            a, b = _output(first), _output(other)
            for line in a.keys() | b.keys():
                x, y = (printed.tokens(one.get(line, "")) for one in (a, b))
                if len(x) != len(y):
                    noise.add((line, WHOLE_LINE))
                noise |= {
                    (line, at)
                    for at, pair in enumerate(zip(x, y, strict=False))
                    if len({*pair}) > 1
                }
    return frozenset(noise)


@lru_cache(maxsize=512)
def difference(
    a: Behaviour, b: Behaviour, noise: Noise = frozenset(), only: frozenset[int] | None = None
) -> Difference | None:
    """`only` names the lines whose output counts."""
    first, second = _lone_error(a, b), _lone_error(b, a)
    if first or second or ending_of(a).kind != ending_of(b).kind:
        shown = (
            _as_error(one, error) if error else ending_of(one)
            for one, error in ((a, first), (b, second))
        )
        return Difference(next(shown), next(shown))
    if a.seen.exit_code != b.seen.exit_code and not a.signals:
        return Difference(ending_of(a), ending_of(b))
    return output_difference(a, b, noise, only)


def _lone_error(own: Behaviour, other: Behaviour) -> Failure | None:
    lone = (one for one in own.errors if not any(is_same_error(one, it) for it in other.errors))
    return next(lone, None)


def _as_error(behaviour: Behaviour, error: Failure) -> ShownBehaviour:
    is_fatal = error is behaviour.uncaught or (behaviour.seen.exit_code and not behaviour.uncaught)
    line = error.stack[-1] if error.stack and error.frames else None
    return ShownBehaviour(kind="raises" if is_fatal else "catches", text=error.summary, line=line)


def ending_of(behaviour: Behaviour) -> ShownBehaviour:
    seen = behaviour.seen
    if seen.limit:
        return ShownBehaviour(kind="stalls")
    if behaviour.signals:
        return ShownBehaviour(kind="crashes", text=behaviour.signals[0])
    if behaviour.uncaught:
        return _as_error(behaviour, behaviour.uncaught)
    if seen.exit_code:
        return ShownBehaviour(kind="exits", text=str(seen.exit_code))
    return ShownBehaviour(kind="finishes")


def output_difference(
    a: Behaviour, b: Behaviour, noise: Noise, only: frozenset[int] | None = None
) -> Difference | None:
    x, y = _output(a), _output(b)
    lines = [
        line
        for line in sorted(x.keys() | y.keys(), key=lambda line: (line == UNTRACED, line))
        if only is None or line in only
        if _differ(
            x.get(line, ""), y.get(line, ""), {at for one, at in noise if one == line}, a.script
        )
    ]
    if not lines:
        return None
    pairs = [(x.get(line, ""), y.get(line, "")) for line in lines]
    own = [[_only_in(pair[side], pair[1 - side]) for pair in pairs] for side in (0, 1)]
    shown = (
        ShownBehaviour(
            kind="prints", text=one_line(" ".join(side[0][:SHOWN_LINES])), line=lines[0] or None
        )
        for side in own
    )
    first, second = (tuple(text for site in side for text in site) for side in own)
    return Difference(next(shown), next(shown), frozenset(lines), first, second)


def _only_in(text: str, other: str) -> list[str]:
    known = {(*printed.tokens(line),) for line in other.splitlines()}
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    lone = [line for line in lines if (*printed.tokens(line),) not in known]
    values = {(*printed.values(line),) for line in other.splitlines()}
    # Those with other values say more than those with other words.
    return sorted(lone, key=lambda line: (*printed.values(line),) in values) or lines


def _differ(a: str, b: str, noisy: set[int], script: str) -> bool:
    x, y = printed.tokens(a), printed.tokens(b)
    if WHOLE_LINE in noisy or (noisy and len(x) != len(y)):
        return False
    x, y = ([token for at, token in enumerate(one) if at not in noisy] for one in (x, y))
    if any(map(printed.is_value, (*x, *y))):
        # Beside values, the words that torch prints are only their format.
        own = _own_words(script)
        x, y = (
            [token for token in one if printed.is_value(token) or token in own] for one in (x, y)
        )
    return not printed.all_close(x, y, printed.tolerance_for(script, a))


@lru_cache(maxsize=16)
def _own_words(script: str) -> set[str]:
    tree = parse(script)
    constants = (
        (one.value for one in ast.walk(tree) if isinstance(one, ast.Constant)) if tree else ()
    )
    texts = (one for one in constants if isinstance(one, str) and "\n" not in one.strip())
    return {word for text in texts for word in printed.tokens(text)} - {"tensor", "dtype", "Size"}


@lru_cache(maxsize=128)
def _output(behaviour: Behaviour) -> dict[int, str]:
    """By line, without paths, timings, and the words of errors, which are compared as errors."""
    seen, script = behaviour.seen, behaviour.script
    texts = seen.printed_by_line()
    if not RUNS_TESTS.search(script):
        traced = {line for text in texts.values() for line in text.splitlines()}
        rest = (line for line in seen.stdout.splitlines() if line not in traced)
        has_more = len(seen.stdout) > sum(map(len, texts.values()))
        # Processes write in any order.
        texts[UNTRACED] = texts.get(UNTRACED, "") + "\n".join(sorted(rest)) * has_more
    starts = [
        start for one in behaviour.errors if (start := one.messages[0].strip().split("\n")[0][:24])
    ]
    return {
        line: PATH.sub("", text)
        for line, text in texts.items()
        if line not in incidental_lines(script) and not RUNS_TESTS.search(source_line(script, line))
        if text.strip() and not any(start in text for start in starts)
    }
