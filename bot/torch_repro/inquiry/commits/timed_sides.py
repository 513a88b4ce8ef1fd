"""Judges commits by their time or memory, against a commit that the complaint does not hold for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from torch_repro.finding import Symptom
from torch_repro.inquiry.commits.searching import Side, Trial
from torch_repro.inquiry.commits.sides import Ends, Sides
from torch_repro.inquiry.comparisons import Comparison, Sample, compare, judgement_of
from torch_repro.inquiry.cross_checks import CrossCheck
from torch_repro.inquiry.evidence import judge_probe
from torch_repro.inquiry.model import Attempt, Probe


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
