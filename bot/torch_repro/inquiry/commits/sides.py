"""Judges the attempts on commits by what the two builds of a boundary showed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from torch_repro.inquiry import repeats
from torch_repro.inquiry.commits.searching import Side, Trial
from torch_repro.inquiry.cross_checks import CrossCheck
from torch_repro.inquiry.model import Attempt, Probe
from torch_repro.inquiry.runs import JudgedRun

Direction = Literal["introduced", "gone"]


@dataclass(frozen=True)
class Ends:
    """The two builds of a boundary, the older first."""

    direction: Direction
    old: str
    new: str
    # What the newer build shows, where the failure gave way to another one and not to a pass.
    other_failure: str | None = None
    # The bad build shows no failure by itself, only more time or memory than the good one.
    is_compared: bool = False

    @property
    def bad(self) -> str:
        return self.new if self.direction == "introduced" else self.old

    @property
    def good(self) -> str:
        return self.old if self.direction == "introduced" else self.new

    def side(self, *, is_bad: bool) -> Side:
        return "new" if is_bad == (self.direction == "introduced") else "old"


@dataclass
class Sides:
    check: CrossCheck
    ends: Ends
    attempt: Callable[[Trial, Probe], Attempt]
    made: dict[Trial, dict[Probe, Attempt]] = field(default_factory=dict)

    def ask(self, trial: Trial) -> Side:
        """One pass is enough to go on with, unless the failure shows only at times."""
        needed = self.check.passes_needed
        return self.side_of(self.settle(trial, 1 if needed <= repeats.STEADY else needed))

    def confirm(self, before: Trial, after: Trial) -> bool:
        """The pass is repeated as the end of a range is, and the failure must show twice."""
        passing, failing = (
            (before, after) if self.ends.direction == "introduced" else (after, before)
        )
        self.settle(passing, self.check.passes_needed)
        made, first = self.made.setdefault(failing, {}), self._first(failing)
        run = self.settle(failing, self.check.passes_needed)
        for repeat in range(1, min(self.check.passes_needed, repeats.MOST)):
            if (
                run.failures < repeats.STEADY
                and (again := replace(first, repeat=repeat)) not in made
            ):
                made[again] = self.attempt(failing, again)
                run = self.settle(failing, self.check.passes_needed)
        # Files of two ages together can break in ways that only look alike.
        is_doubtful = bool(failing.only) and run.judgement.reworded
        flips = (self.ask(before), self.ask(after)) == ("old", "new")
        return flips and run.failures >= repeats.STEADY and not is_doubtful

    def summary(self, trial: Trial) -> str:
        """Of a trial that has been asked about."""
        run = self.check.judged_run(self.made[trial])
        outcome = run.outcome.replace("_", " ")
        is_plain = run.outcome in {"passes", "same_failure"}
        return outcome if is_plain else f"{outcome} ({run.judgement.summary})"

    def settle(self, trial: Trial, passes: int) -> JudgedRun:
        check, made = replace(self.check, passes_needed=passes), self.made.setdefault(trial, {})
        while probe := check.next_probe(self._first(trial), made):
            made[probe] = self.attempt(trial, probe)
        return check.judged_run(made)

    def side_of(self, run: JudgedRun) -> Side:
        if run.outcome == "same_failure":
            return self.ends.side(is_bad=True)
        is_other = (
            run.outcome == "other_failure" and run.judgement.summary == self.ends.other_failure
        )
        if run.outcome == "passes" or is_other:
            return self.ends.side(is_bad=False)
        return "neither"

    def _first(self, trial: Trial) -> Probe:
        return Probe(self.check.candidate, trial.build)
