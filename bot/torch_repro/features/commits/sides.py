"""Judges the attempts on commits by what the two builds of a boundary showed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch_repro.checks.statistics import Comparison, judgement_of
from torch_repro.features.commits.searching import Side, Trial
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.case import Case, Probe
from torch_repro.model.finding import Symptom
from torch_repro.search.controls import Direction
from torch_repro.search.known_failure import KnownFailure, Variant
from torch_repro.search.runs import STEADY, JudgedRun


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
    # The bad build has the failure in other words than the reporter's.
    is_reworded: bool = False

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
    failure: KnownFailure
    ends: Ends
    attempt: Callable[[Trial, Case, Probe, Spec], Attempt]
    _variants: dict[Trial, Variant] = field(default_factory=dict)

    def ask(self, trial: Trial) -> Side:
        return self._side(self._try(trial))

    def _side(self, run: JudgedRun) -> Side:
        if run.outcome == "same_failure":
            return self.ends.side(is_bad=True)
        is_other = (
            run.outcome == "other_failure" and run.judgement.summary == self.ends.other_failure
        )
        return self.ends.side(is_bad=False) if run.outcome == "passes" or is_other else "neither"

    def confirm(self, before: Trial, after: Trial) -> bool:
        """The pass is repeated as the end of a range is, and the failure must show twice."""
        passing, failing = (
            (before, after) if self.ends.direction == "introduced" else (after, before)
        )
        runs = [
            self.failure.try_on(self.variant(one), failures=STEADY) for one in (passing, failing)
        ]
        # Files of two ages together can break in ways that only look alike.
        is_doubtful = bool(failing.only) and runs[1].judgement.reworded != self.ends.is_reworded
        flips = [*map(self._side, runs)] == [self.ends.side(is_bad=bad) for bad in (False, True)]
        return flips and runs[1].failures >= STEADY and not is_doubtful

    def summary(self, trial: Trial) -> str:
        """Of a trial that has been asked about."""
        run = self._try(trial)
        outcome = run.outcome.replace("_", " ")
        is_plain = run.outcome in {"passes", "same_failure"}
        return outcome if is_plain else f"{outcome} ({run.judgement.summary})"

    def variant(self, trial: Trial) -> Variant:
        return self._variants.setdefault(trial, Variant(partial(self.attempt, trial), trial.build))

    def _try(self, trial: Trial) -> JudgedRun:
        return self.failure.try_on(self.variant(trial), is_hint=True)


@dataclass
class TimedSides(Sides):
    # The commit of the boundary's good build.
    good: str = ""
    _compared: dict[Trial, Comparison] = field(default_factory=dict)

    def ask(self, trial: Trial) -> Side:
        if trial not in self._compared:
            is_baseline = trial.commit == self.good
            baseline = replace(trial, commit=self.good)
            found = (
                Comparison("same")
                if is_baseline
                else self._compare(baseline, trial, is_fresh=False)
            )
            self._compared[trial] = found
        answer = self._compared[trial].answer
        if answer not in ("larger", "same"):
            return "neither"
        return self.ends.side(is_bad=answer == "larger")

    def confirm(self, before: Trial, after: Trial) -> bool:
        """The whole change must lie between the two, and not only the last of several steps."""
        good, bad = (before, after) if self.ends.direction == "introduced" else (after, before)
        return self._compare(good, bad, is_fresh=True).answer == "larger"

    def summary(self, trial: Trial) -> str:
        case, found = self.failure.case, self._compared[trial]
        if trial.commit == self.good:
            return "the baseline"
        is_memory = found.measurement and found.measurement.kind == "peak_memory"
        symptom: Symptom = "memory" if is_memory else "slowdown"
        return judgement_of(found, symptom, case.smallest_change).summary

    def _compare(self, baseline: Trial, trial: Trial, *, is_fresh: bool) -> Comparison:
        first, second = map(self.variant, (baseline, trial))
        return self.failure.compare(first, second, baseline.commit[:10], is_fresh=is_fresh)


def sides_for(
    known: KnownFailure,
    ends: Ends,
    attempt: Callable[[Trial, Case, Probe, Spec], Attempt],
    good: str,
) -> Sides:
    return (
        TimedSides(known, ends, attempt, good=good)
        if ends.is_compared
        else Sides(known, ends, attempt)
    )
