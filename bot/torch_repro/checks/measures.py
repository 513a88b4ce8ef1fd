"""Reads what an attempt measured: recompilations, growth of memory, its peak and its times."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from torch_repro.checks.parts import Part
from torch_repro.model.attempt import LoopMemory, Measure, Measured, Observation
from torch_repro.model.finding import QuantityKind
from torch_repro.source.measuring import timing_lines

# Dynamo first takes a size or a number as fixed, and recompiles once when it changes.
GENERALISING = re.compile(r"(?:size|strides?) mismatch|== -?\d+(?:\.\d+)?\s*$|^$")
ASKED_FOR = re.compile(r"BACKEND_MATCH|___check_(?:current_)?backend")

# The first of these stretches of a loop warms up. Each later one must rise above the one before.
STRETCHES, FEWEST_STEPS = 5, 10
# Allocators settle within a few megabytes.
GROWTH_MEGABYTES = 5

UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3}
_NUMBER = r"(?<![\w.])(\d{1,12}\.?\d*(?:e[-+]?\d{1,2})?)(?![\d.])"
WITH_UNIT = re.compile(rf"{_NUMBER} ?({'|'.join(UNITS)}|s|sec|secs|seconds?)\b(?!/)")
AFTER_WORD = re.compile(rf"(?:time|took|elapsed|duration|latency)\b[^\d\n]{{0,20}}{_NUMBER}", re.I)
ANY_NUMBER = re.compile(_NUMBER)
# Of these, more is better, or they compare two things within one build.
NO_DURATION = re.compile(r"/ ?s\b|per sec|throughput|speed ?up|flops|ratio|faster|slower|\dx", re.I)
# One digit can double by rounding alone.
FEWEST_DIGITS = 2
# Below this, what torch sets up on first use outweighs the script's work.
SHORTEST_WORK = 0.05


class Quantity(NamedTuple):
    kind: QuantityKind
    # For the script's own timing: the line that prints it, and its place in that line.
    line: int = 0
    position: int = 0


def measured_parts(measured: Measured | None) -> Iterator[Part]:
    for found in measured.recompiled if measured else ():
        guards = list(map(guard_in, found.reasons))
        is_usual = found.times == 1 and all(map(GENERALISING.search, guards))
        if not all(map(ASKED_FOR.search, found.reasons)):
            times = "once" if found.times == 1 else f"{found.times} times"
            why = "".join(f"; failed guard: {guard}" for guard in guards[:1] if guard)
            text, count = (
                f"{found.function} is recompiled {times}{why}",
                found.times * (not is_usual),
            )
            yield Part("recompiles", text, log="\n".join(guards), name=found.function, count=count)
    for loop, growth in growth_by_loop(measured).items():
        rises = [later - early for early, later in pairwise(_floors(loop))]
        if growth >= GROWTH_MEGABYTES and min(rises) > growth / (4 * len(rises)):
            each = growth / (loop.steps * (STRETCHES - 2) / STRETCHES)
            text = f"memory grows by about {each:.2g} MB a step in the loop in line {loop.line}"
            yield Part("grows", text, loop.line)


def guard_in(reason: str) -> str:
    """Without the parts that differ between releases: the frame's number, comments and `L[...]`."""
    first = re.sub(r"^\d+/\d+(?:_\d+)?: ", "", reason.strip().partition("\n")[0])
    return re.sub(r"\bL\['(\w+)'\]", r"\1", first.partition(" #")[0]).strip()


def growth_by_loop(measured: Measured | None) -> dict[LoopMemory, float]:
    """In megabytes, for the loops that are long enough to tell."""
    loops = measured.loops if measured else ()
    long = (loop for loop in loops if min(loop.steps, len(loop.megabytes)) >= FEWEST_STEPS)
    return {loop: _floors(loop)[-1] - _floors(loop)[0] for loop in long}


def _floors(loop: LoopMemory) -> list[float]:
    """The least of each stretch, since memory that is freed now and then is no leak."""
    ends = [len(loop.megabytes) * at // STRETCHES for at in range(1, STRETCHES + 1)]
    return [min(loop.megabytes[start:end]) for start, end in pairwise(ends)]


def quantities(seen: Observation, script: str, measure: Measure | None) -> dict[Quantity, float]:
    """Seconds or megabytes. They mean something only beside those of another build."""
    if seen.exit_code != 0 or seen.measured is None:
        return {}
    if measure == "memory":
        return {Quantity("peak_memory"): max(seen.measured.peak_megabytes, 1)}
    own, work = _own_timings(seen, script), seen.measured.work_seconds
    can_be_timed = measure == "time" and (own or work >= SHORTEST_WORK)
    return {**own, Quantity("work_time"): max(work, SHORTEST_WORK)} if can_be_timed else {}


def _own_timings(seen: Observation, script: str) -> dict[Quantity, float]:
    """What a line prints again and again is added up."""
    lines, found = timing_lines(script), Counter[Quantity]()
    coarse = set()
    for line, text in seen.prints:
        for printed in text.split("\n") if line in lines else ():
            for position, (number, unit) in enumerate(_durations(printed[:500])):
                quantity = Quantity("own_timing" if unit else "own_number", line, position)
                found[quantity] += float(number) * UNITS.get(unit, 1)  # type: ignore[assignment]
                if len(number.partition("e")[0].replace(".", "").lstrip("0")) < FEWEST_DIGITS:
                    coarse.add(quantity)
    return {quantity: value for quantity, value in found.items() if quantity not in coarse}


def _durations(printed: str) -> list[tuple[str, str]]:
    if found := WITH_UNIT.findall(printed):
        return found
    fractions = [one for one in ANY_NUMBER.findall(printed) if not one.isdigit()]
    if NO_DURATION.search(printed):
        return []
    return [(one, "") for one in AFTER_WORD.findall(printed) or fractions[: len(fractions) == 1]]
