"""Judges the attempts on commits by what the two builds of a boundary showed."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from torch_repro.checks.comparisons import Comparison, Sample, compare, judgement_of
from torch_repro.features.commits.searching import Side, Trial
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import Probe
from torch_repro.model.finding import Symptom
from torch_repro.search.evidence import MOST, STEADY, judge_probe
from torch_repro.search.known_failure import CrossCheck
from torch_repro.search.runs import JudgedRun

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
        return self.side_of(self.settle(trial, 1 if needed <= STEADY else needed))

    def confirm(self, before: Trial, after: Trial) -> bool:
        """The pass is repeated as the end of a range is, and the failure must show twice."""
        passing, failing = (
            (before, after) if self.ends.direction == "introduced" else (after, before)
        )
        self.settle(passing, self.check.passes_needed)
        made, first = self.made.setdefault(failing, {}), self._first(failing)
        run = self.settle(failing, self.check.passes_needed)
        for repeat in range(1, min(self.check.passes_needed, MOST)):
            if run.failures < STEADY and (again := replace(first, repeat=repeat)) not in made:
                made[again] = self.attempt(failing, again)
                run = self.settle(failing, self.check.passes_needed)
        # Files of two ages together can break in ways that only look alike.
        is_doubtful = bool(failing.only) and run.judgement.reworded
        flips = (self.ask(before), self.ask(after)) == ("old", "new")
        return flips and run.failures >= STEADY and not is_doubtful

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


@dataclass
class TimedSides(Sides):
    # The commit of the boundary's good build.
    good: str = ""
    _compared: dict[Trial, Comparison] = field(default_factory=dict)

    def ask(self, trial: Trial) -> Side:
        if trial not in self._compared:
            is_baseline = trial.commit == self.good
            baseline = replace(trial, commit=self.good)
            found = Comparison("same") if is_baseline else self._compare(baseline, trial, 0)
            self._compared[trial] = found
        answer = self._compared[trial].answer
        if answer not in ("larger", "same"):
            return "neither"
        return self.ends.side(is_bad=answer == "larger")

    def confirm(self, before: Trial, after: Trial) -> bool:
        """The whole change must lie between the two, and not only the last of several steps."""
        good, bad = (before, after) if self.ends.direction == "introduced" else (after, before)
        return self._compare(good, bad, 1).answer == "larger"

    def summary(self, trial: Trial) -> str:
        case, found = self.check.case, self._compared[trial]
        if trial.commit == self.good:
            return "the baseline"
        is_memory = found.measurement and found.measurement.kind == "peak_memory"
        symptom: Symptom = "memory" if is_memory else "slowdown"
        return judgement_of(found, symptom, case.smallest_change).summary

    def _compare(self, baseline: Trial, trial: Trial, repeat: int) -> Comparison:
        """Only attempts with a `repeat` are sure to get new processes."""
        case = self.check.case

        def sample(is_baseline: bool, number: int) -> Sample:
            own = baseline if is_baseline else trial
            probe = replace(self._first(own), repeat=repeat * (number + 1))
            made = {probe: self.attempt(own, probe)}
            return judge_probe(case, made, probe, self.check.confirmed).measures

        return compare(sample, baseline.commit[:10], case.smallest_change)


def sides_for(
    check: CrossCheck, ends: Ends, attempt: Callable[[Trial, Probe], Attempt], good: str
) -> Sides:
    return (
        TimedSides(check, ends, attempt, good=good)
        if ends.is_compared
        else Sides(check, ends, attempt)
    )
