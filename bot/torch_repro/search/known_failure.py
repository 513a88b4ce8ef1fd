"""Runs the failure that a search has found again, with one thing changed.

Such runs are judged against the complaint that the search has picked, and never change its verdict.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from torch_repro.checks import picks
from torch_repro.checks.judgement import Complaint, Judgement
from torch_repro.checks.obstacles import obstacle_in
from torch_repro.checks.specs import spec_for
from torch_repro.checks.statistics import Comparison, Sample, compare
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History, Mode, Probe
from torch_repro.model.reading import Repro
from torch_repro.search.baselines import sample_of
from torch_repro.search.evidence import (
    Evidence,
    NotMadeError,
    evidence_of,
    judge_probe,
    observed_of,
)
from torch_repro.search.planning import evidence_by_script, with_failure
from torch_repro.search.repeats import TOO_RARE, repeats_of_pass
from torch_repro.search.runs import MOST_ATTEMPTS, STEADY, JudgedRun, sum_up

# Makes one attempt: in a build of the store, forked, over a commit's files, or in a local build.
Attempter = Callable[[Case, Probe, Spec], Attempt]


@dataclass(frozen=True, eq=False)
class Variant:
    """What differs from the failing run. All that is None stays as it was there."""

    attempter: Attempter
    # On the axis that was searched.
    build: str | None = None
    # The versions of torch or of libraries beside it.
    versions: Mapping[str, str] = field(default_factory=dict)
    dependencies: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None
    # Another script, or other files or variables.
    repro: Repro | None = None
    # Its attempts so far. Trying it again makes only those that are missing.
    made: dict[Probe, Attempt] = field(default_factory=dict)


@dataclass(frozen=True)
class SideRun:
    """A variant that is tried within a search. Exactly one of `wanted` and `run` is set."""

    first: Probe
    wanted: Probe | None
    run: JudgedRun | None


@dataclass(frozen=True)
class KnownFailure:
    case: Case
    evidence: Evidence
    # The build that variants start from. None if no build has shown the failure.
    failing: str | None

    @property
    def repro(self) -> Repro:
        return self.case.repros[self.evidence.candidate]

    @property
    def shown(self) -> JudgedRun:
        assert self.failing
        return self.evidence.runs[self.failing]

    @property
    def complaint(self) -> Complaint | None:
        return self.evidence.complaint

    @property
    def can_tell(self) -> bool:
        """A few attempts say nothing about a time, a peak of memory or a very rare failure."""
        return bool(self.complaint) and self.evidence.attempts_to_pass <= MOST_ATTEMPTS

    def eager_attempts(self) -> dict[Probe, Attempt]:
        """For a variant that changes only how the script is compiled."""
        controls = (replace(self.probe(), mode="eager", repeat=at) for at in (0, 1))
        history = self.evidence.history
        return {one: history[one] for one in controls if one in history}

    def probe(self, variant: Variant | None = None) -> Probe:
        build = (variant and variant.build) or self.failing
        assert build
        probe = self.case.probe(self.evidence.candidate, build)
        if variant is None:
            return probe
        builds = {**probe.builds, **variant.versions}
        torch = builds.pop(TORCH.subject)
        return replace(
            probe,
            version=torch,
            others=(*sorted(builds.items()),),
            python=variant.python,
            dependencies=(*sorted(variant.dependencies.items()),),
        )

    def try_on(self, variant: Variant, *, is_hint: bool = False, failures: int = 1) -> JudgedRun:
        """A pass gets its repeats, and a failure goes on until it has shown that many times."""
        case, first, made = self._case_of(variant), self.probe(variant), variant.made
        evidence, judgements = self.evidence, dict[Probe, Judgement]()

        def attempts(probe: Probe) -> Attempt:
            if probe not in made:
                made[probe] = self.attempt(variant, probe.mode, probe.repeat)
            return made[probe]

        complaint = self.complaint
        # It may be the only one to show what the report quotes, as a build of one's own can be.
        if not complaint and (observed := observed_of(case, first, attempts)):
            is_able = not obstacle_in(observed.behaviour, observed.repro)
            complaint = picks.pick([picks.Offer(observed, is_reporters=False)] * is_able)
        wanted = [first]
        while wanted:
            judgements[wanted[0]] = judge_probe(
                case, wanted[0], attempts, complaint, evidence.noise
            )
            run = sum_up(judgements, made)
            wanted = [replace(first, repeat=at) for at in range(evidence.attempts_to_fail)]
            if run.outcome == "passes":
                wanted = repeats_of_pass(evidence, first, made, is_hint=is_hint)
            is_open = run.outcome == "passes" or 0 < run.failures < failures
            wanted = [probe for probe in wanted if is_open and probe not in judgements]
        if run.outcome == "passes" and evidence.attempts_to_pass > MOST_ATTEMPTS:
            return run.doubted(TOO_RARE)
        is_unrepeated = (
            run.outcome == "passes" and self.complaint and not is_hint and run.ran <= STEADY
        )
        return run.doubted("its repeats could not be made") if is_unrepeated else run

    def compare(
        self, baseline: Variant, other: Variant, name: str, *, is_fresh: bool
    ) -> Comparison:
        """In time or in memory. Without `is_fresh`, the attempts may be forked."""

        def sample(is_baseline: bool, number: int) -> Sample:
            made = self.attempt(baseline if is_baseline else other, repeat=is_fresh * (number + 1))
            return sample_of(self.case, self.evidence.candidate, made)

        return compare(sample, name, self.case.smallest_change)

    def attempt(
        self,
        variant: Variant,
        mode: Mode = "as_written",
        repeat: int = 0,
        **spec: object,
    ) -> Attempt:
        """One attempt, for a caller that judges it by a test of its own."""
        case, probe = self._case_of(variant), replace(self.probe(variant), mode=mode, repeat=repeat)
        return variant.attempter(
            case, probe, spec_for(case.repros[probe.candidate], case.claim, probe).but(**spec)
        )

    def side_run(
        self,
        history: History,
        build: str,
        versions: Mapping[str, str] | None = None,
        dependencies: Mapping[str, str] | None = None,
        *,
        is_hint: bool = False,
        failures: int = 1,
    ) -> SideRun:
        """`try_on` for a planner: it takes its attempts from the history, or asks for the next."""

        def recall(_case: Case, probe: Probe, _spec: Spec) -> Attempt:
            if probe not in history:
                raise NotMadeError(probe)
            return history[probe]

        variant = Variant(recall, build, versions or {}, dependencies or {})
        try:
            return SideRun(
                self.probe(variant), None, self.try_on(variant, is_hint=is_hint, failures=failures)
            )
        except NotMadeError as missing:
            return SideRun(self.probe(variant), missing.probe, None)

    def _case_of(self, variant: Variant) -> Case:
        return self.case.with_repro(self.evidence.candidate, variant.repro or self.repro)


def known_failure(case: Case, history: History) -> KnownFailure | None:
    """None where the Finding's script cannot run anywhere."""
    scripts = evidence_by_script(case, history)
    if evidence := with_failure(scripts):
        return KnownFailure(case, evidence, evidence.having("same_failure")[-1])
    is_first = scripts and scripts[0].candidate == min(case.repros)
    return KnownFailure(case, scripts[0], None) if is_first else None


def failure_of_change(evidence: Evidence, bad: str, good: str) -> KnownFailure | None:
    """One side as if it were the bug. None where the two differ only in an error's words."""
    case, history, candidate = evidence.case, evidence.history, evidence.candidate
    observed = observed_of(
        case, case.probe(candidate, bad), lambda one: history.get(one, Attempt())
    )
    side = observed and picks.side_of_change(observed, evidence.behaviour(good), evidence.noise)
    own = side and evidence_of(case, history, candidate, side)
    is_flip = own and (own.runs[bad].outcome, own.runs[good].outcome) == ("same_failure", "passes")
    return KnownFailure(case, own, bad) if own and is_flip else None
