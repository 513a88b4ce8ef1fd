"""Cuts an attempt short once it stalls where the same script has stalled before. Pure."""

import re
from dataclasses import dataclass, field

from torch_repro.checks.behaviour import observe
from torch_repro.model.attempt import PROJECT, SCRIPT, Observation, Spec

LEAST_SECONDS = 10
# Of the longest time in which the script has ended, or has got to the place of the stall.
TIMES_SLOWER = 3
# One that keeps a core busy may only be slow, so it gets this share of the first wait.
BUSY_SHARE = 0.2
OWN_FRAME = re.compile(rf'"({re.escape(SCRIPT)}|{PROJECT}/[^"]+)", line (\d+)')


@dataclass
class Stalls:
    """Both are by script."""

    _first: dict[str, Observation] = field(default_factory=dict)
    _slowest: dict[str, float] = field(default_factory=dict)

    def note(self, spec: Spec, seen: Observation) -> None:
        if seen.limit != "time":
            self._slowest[spec.script] = max(seen.seconds, self._slowest.get(spec.script, 0))
        elif spec.seconds is None and observe(seen, spec.script).is_stalled:
            self._first.setdefault(spec.script, seen)

    def shortened(self, spec: Spec) -> Spec:
        first = self._first.get(spec.script)
        if first is None or spec.seconds or spec.is_timed:
            return spec
        is_idle = first.idle_seconds > first.seconds / 2
        waited = first.idle_seconds if is_idle else first.stalled_seconds or 0
        slowest = max(first.seconds - waited, self._slowest.get(spec.script, 0))
        seconds = max(LEAST_SECONDS, TIMES_SLOWER * slowest)
        if is_idle:
            return spec.but(idle_seconds=seconds)
        return spec.but(stall_seconds=max(seconds, BUSY_SHARE * first.seconds))

    def is_known(self, spec: Spec, seen: Observation) -> bool:
        """It was stopped at the same lines as in the first stall."""
        places = [
            (one.reached, {*OWN_FRAME.findall(one.stderr)})
            for one in (seen, self._first[spec.script])
        ]
        return places[0] == places[1] and observe(seen, spec.script).is_stalled
