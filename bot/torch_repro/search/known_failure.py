"""Runs the failure that a search has found again, with one thing changed.

Such runs are judged by what the search has confirmed, and never change its verdict.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch_repro.checks.judge import spec_for
from torch_repro.checks.model import Confirmed, Judgement, confirmed_by
from torch_repro.checks.numerics import RealError
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History, Mode, Probe
from torch_repro.model.reading import Repro
from torch_repro.search.evidence import Evidence, attempts_to_pass, judge_probe
from torch_repro.search.planning import evidence_by_script, with_failure
from torch_repro.search.runs import MOST_ATTEMPTS, STEADY, JudgedRun, sum_up

TOO_RARE = "the failure is too rare for these passes to rule it out"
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


class _NotMadeError(Exception):
    pass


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

    @cached_property
    def confirmed(self) -> Confirmed:
        return confirmed_by(self.evidence.judgements.values())

    @property
    def passes_needed(self) -> int:
        """How many passes in a row it takes to believe that the failure is gone."""
        return attempts_to_pass(self.case, self.evidence) if self.failing else 1

    @property
    def passes_to_go_on(self) -> int:
        """One pass is enough for a hint, unless the failure shows only at times."""
        return 1 if self.passes_needed <= STEADY else self.passes_needed

    def eager_attempts(self) -> dict[Probe, Attempt]:
        """For a variant that changes only how the script is compiled."""
        controls = (replace(self.probe(), mode="eager", repeat=at) for at in (0, 1))
        history = self.evidence.observed.history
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

    def try_on(self, variant: Variant, passes: int | None = None, failures: int = 1) -> JudgedRun:
        """Attempts go on until enough have passed or shown the failure, or one does neither."""
        case, first, made = self._case_of(variant), self.probe(variant), variant.made
        passes = passes or self.passes_needed
        while True:
            judgements = {
                probe: judge_probe(case, made, probe, self.confirmed)
                for probe in made
                if probe.mode == "as_written"
            }
            outcomes = [judgement.outcome for judgement in judgements.values()]
            eager_runs = max((one.eager_runs for one in judgements.values()), default=0)
            wanted = [replace(first, mode="eager", repeat=at) for at in range(eager_runs)]
            if any(map(self._needs_float64, judgements.values())):
                wanted.append(replace(first, mode="float64"))
            if {*outcomes} <= {"passes"} or 0 < outcomes.count("same_failure") < failures:
                wanted += [replace(first, repeat=at) for at in range(min(passes, MOST_ATTEMPTS))]
            if (probe := next((one for one in wanted if one not in made), None)) is None:
                break
            made[probe] = self.attempt(variant, probe.mode, probe.repeat)
        run = sum_up(judgements, made)
        return run.doubted(TOO_RARE) if run.outcome == "passes" and passes > MOST_ATTEMPTS else run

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
    ) -> SideRun:
        """`try_on` for a planner: it takes its attempts from the history, or asks for the next."""

        def recall(_case: Case, probe: Probe, _spec: Spec) -> Attempt:
            if probe not in history:
                raise _NotMadeError(probe)
            return history[probe]

        variant = Variant(recall, build, versions or {}, dependencies or {})
        try:
            return SideRun(self.probe(variant), None, self.try_on(variant))
        except _NotMadeError as missing:
            return SideRun(self.probe(variant), missing.args[0], None)

    def _needs_float64(self, judgement: Judgement) -> bool:
        """Once a real error is cured, a strict check may still fail by rounding alone."""
        known = {one.summary for one in self.evidence.judgements.values()}
        is_new = self.confirmed.of_kind(RealError) and judgement.summary not in known
        return judgement.wants_float64 and bool(judgement.outcome == "inconclusive" or is_new)

    def _case_of(self, variant: Variant) -> Case:
        return self.case.with_repro(self.evidence.candidate, variant.repro or self.repro)


def known_failure(case: Case, history: History) -> KnownFailure | None:
    """None where the Finding's script cannot run anywhere."""
    scripts = evidence_by_script(case, history)
    if evidence := with_failure(scripts):
        return KnownFailure(case, evidence, evidence.having("same_failure")[-1])
    is_first = scripts and scripts[0].candidate == min(case.repros)
    return KnownFailure(case, scripts[0], None) if is_first else None
