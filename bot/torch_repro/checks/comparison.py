"""The one comparison: which parts of two behaviours differ, apart from noise."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from torch_repro.checks import printed
from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.failures import ASYNCHRONOUS, Failure
from torch_repro.checks.parts import FAILURES, Kind, Part
from torch_repro.model.finding import ShownBehaviour
from torch_repro.source import messages

# "reworded" is the same kind of failure in the same place, in other words.
Likeness = Literal["same", "reworded"] | None
# Each is a line of the script, with the position of a token in what it prints.
Noise = frozenset[tuple[int, int]]
WHOLE_LINE = -1
# Warnings and graph breaks come and go with each release, and count only where they are reported.
USUAL: frozenset[Kind] = FAILURES | {"prints"}
# One word in ten may change with a tracker's name or a type, and no cause changes with it.
SAME_WORDS = 0.9


@dataclass(frozen=True)
class Difference:
    """The parts that only the first behaviour has, and those that only the second has."""

    first: tuple[Part, ...] = ()
    second: tuple[Part, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.first or self.second)

    @property
    def lines(self) -> list[int]:
        """Those whose output differs."""
        parts = (*self.first, *self.second)
        return list(dict.fromkeys(part.line for part in parts if part.kind == "prints"))

    @property
    def is_only_output(self) -> bool:
        return all(part.kind == "prints" for part in (*self.first, *self.second))


def difference(
    a: Behaviour, b: Behaviour, noise: Noise = frozenset(), kinds: Collection[Kind] = USUAL
) -> Difference:
    kinds = {*kinds} if a.has_output and b.has_output else {*kinds} - {"prints"}

    def lone(own: Behaviour, other: Behaviour) -> tuple[Part, ...]:
        parts = (part for part in own.of_kind(*kinds) if not _is_noise(part, noise))
        return (*(part for part in parts if found_in(other, part, noise) != "same"),)

    return Difference(lone(a, b), lone(b, a))


def noise_between(repeats: Iterable[tuple[Behaviour, Behaviour]]) -> Noise:
    """Each pair holds two attempts on one build."""
    noise = set()
    for a, b in (pair for pair in repeats if pair[0].has_output and pair[1].has_output):
        for line in a.output.keys() | b.output.keys():
            x, y = (printed.tokens(one.output.get(line, "")) for one in (a, b))
            if len(x) != len(y):
                noise.add((line, WHOLE_LINE))
            noise |= {
                (line, at) for at, pair in enumerate(zip(x, y, strict=False)) if {*pair} != {x[at]}
            }
    return frozenset(noise)


def _is_noise(part: Part, noise: Noise) -> bool:
    return part.kind == "prints" and (part.line, WHOLE_LINE) in noise


def found_in(behaviour: Behaviour, part: Part, noise: Noise = frozenset()) -> Likeness:
    found = {likeness(part, other, noise) for other in behaviour.parts}
    return "same" if "same" in found else "reworded" if "reworded" in found else None


def likeness(a: Part, b: Part, noise: Noise = frozenset(), *, strict: bool = False) -> Likeness:
    """`strict` is for two scripts on one build: lines may move, and nothing may be reworded."""
    if a.error and b.error:
        return _of_errors(a.error, b.error, strict=strict)
    if a.kind != b.kind:
        return None
    is_here = strict or a.line == b.line
    match a.kind:
        case "prints":
            is_same = is_here and _is_same_output(a, b, noise, strict=strict)
        case "breaks" | "warns":
            words = (messages.start_of(one.text.partition("\n")[0]) for one in (a, b))
            is_same = (is_here or not (a.line and b.line)) and _are_same(*words, strict=strict)
            if not is_same and a.line and a.line == b.line and not strict:
                return "reworded"
        case "recompiles":
            is_same = a.name == b.name and min(a.count, 2) == min(b.count, 2)
        case "crashes":
            # One stray write can end in any of the fatal signals.
            is_same = not strict or a.text == b.text
        case "exits" | "alarms":
            is_same = a.text == b.text
        case _:
            is_same = is_here
    return "same" if is_same else None


def _of_errors(a: Failure, b: Failure, *, strict: bool) -> Likeness:
    if a.is_asynchronous and b.is_asynchronous:
        said = (ASYNCHRONOUS.findall(error.chain[0])[0] for error in (a, b))
        return "same" if len({*said}) == 1 else None
    if strict and _is_installed(a) and a.origin != b.origin:
        return None
    is_placed = bool(a.frames and b.frames)
    is_nested = {*a.stack} <= {*b.stack} or {*b.stack} <= {*a.stack}
    is_here = a.stack[:1] == b.stack[:1] and is_nested and a.project_line == b.project_line
    if is_placed and not (is_here or strict):
        return None
    if have_same_words(a, b, strict=strict):
        return "same"
    is_alike = _class_of(a) == _class_of(b) or (a.words and a.words == b.words)
    return "reworded" if is_alike and is_placed and not strict else None


def have_same_words(a: Failure, b: Failure, *, strict: bool = False) -> bool:
    return _class_of(a) == _class_of(b) and _are_same(a.words, b.words, strict=strict)


def _class_of(error: Failure) -> str:
    """Torch has narrowed many of its errors to these, which the same handlers catch."""
    is_narrowed = error.kind in ("NotImplementedError", "AcceleratorError")
    return "RuntimeError" if is_narrowed else error.kind


def _is_installed(error: Failure) -> bool:
    """Only installed files keep their lines while a script changes."""
    return bool(error.origin and error.origin.file.startswith("/opt/"))


def _are_same(a: Sequence[str], b: Sequence[str], *, strict: bool) -> bool:
    return a == b or (not strict and SequenceMatcher(None, a, b).ratio() >= SAME_WORDS)


def _is_same_output(a: Part, b: Part, noise: Noise, *, strict: bool) -> bool:
    if a.is_quoted:
        return printed.shows(b.text, a.text)
    noisy = {at for line, at in noise if line == a.line}
    x, y = (
        [token for at, token in enumerate(printed.tokens(one.text)) if at not in noisy]
        for one in (a, b)
    )
    return WHOLE_LINE in noisy or printed.are_same(x, y, 0 if strict else printed.TOLERANCE)


def shown_sides(
    found: Difference, a: Behaviour, b: Behaviour, first: Collection[int] = ()
) -> tuple[ShownBehaviour, ShownBehaviour]:
    """What stands for each side in a table. Of the output, the lines in `first` lead."""
    if found.is_only_output:
        line = min(found.lines, key=lambda line: (line not in first, not line))
        x, y = (one.output.get(line, "") for one in (a, b))
        sides = (Part("prints", " ".join(only_in(*pair)[:3]), line) for pair in ((x, y), (y, x)))
        return next(sides).shown, next(sides).shown

    # A control's error in other words says less than an error that only one side has.
    both = [(part, b) for part in found.first] + [(part, a) for part in found.second]
    lone = [part for part, other in both if part.kind != "prints" and not found_in(other, part)]

    def shown(parts: Sequence[Part], own: Behaviour) -> ShownBehaviour:
        others = (part for part in parts if part in lone or (not lone and part.kind != "prints"))
        return next((part.shown for part in others), ending_of(own))

    return shown(found.first, a), shown(found.second, b)


def ending_of(behaviour: Behaviour) -> ShownBehaviour:
    endings = (part.shown for part in behaviour.failures if part.kind != "catches")
    return next(endings, ShownBehaviour(kind="finishes"))


def only_in(text: str, other: str) -> list[str]:
    """The lines of one output that the other lacks at their place."""
    own, theirs = (list(filter(None, map(str.strip, one.splitlines()))) for one in (text, other))
    pairs = zip(own, theirs, strict=False) if len(own) == len(theirs) else ()
    moved = [x for x, y in pairs if not printed.are_same(printed.tokens(x), printed.tokens(y))]
    return moved or [line for line in own if line not in theirs] or own
