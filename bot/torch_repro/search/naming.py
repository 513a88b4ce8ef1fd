"""Decides which behaviour is the complaint, where no build has shown what the report was read as.

The reporter ran the script on their build and complained, so what it does there is the first
candidate. It takes a second sign, and a sign against it leaves the failure unnamed.
"""

from collections.abc import Callable
from dataclasses import replace

from torch_repro.checks import named
from torch_repro.checks.differences import Difference, output_difference
from torch_repro.checks.judge import judge
from torch_repro.checks.model import Confirmed, JudgeInput, Judgement, Sighting, confirmed_by
from torch_repro.model.case import Probe
from torch_repro.model.claim import Claim
from torch_repro.search.first_builds import reporters_builds
from torch_repro.search.observed import Observed
from torch_repro.source.own_verdicts import says_zero_means_bug


def named_by_runs(
    observed: Observed, plain: dict[Probe, Judgement], input_of: Callable[[Probe], JudgeInput]
) -> tuple[Confirmed, list[Probe]]:
    """The failure, or else the attempts that could name it."""
    case, history = observed.case, observed.history
    home = [one for one in reversed(plain) if case.build_of(one) in reporters_builds(case)]
    home = [one for one in home if history[one].observation]
    for probe in home:
        passes = any(one.outcome == "passes" for one in plain.values())
        judgement = judge(replace(input_of(probe), anchoring=True, passes_elsewhere=passes))
        # A missing name is a proposal or a typo, unless an older build had it.
        once_worked = any(
            case.axis.build(case.build_of(other)) < case.axis.build(case.build_of(probe))
            and plain[other].outcome in {"passes", "inconclusive"}
            for other in plain
        )
        if (confirmed := confirmed_by([judgement])) and (once_worked or not judgement.missing_api):
            return confirmed, []
    for probe in (
        one for one in home if not one.repeat and case.build_of(one) in observed.behaviours
    ):
        given, build = input_of(probe), case.build_of(probe)
        if alarm := named.alarm_in(given):
            return Confirmed(
                frozenset({"wrong_output"}),
                frozenset({alarm}),
                sightings=(Sighting(given.behaviour),),
            ), []
        signs = [
            (_sign(observed, build, other), other)
            for other in observed.behaviours
            if other != build
        ]
        for is_right, other in sorted(
            ((sign, one) for sign, one in signs if sign is not None), reverse=True
        ):
            found = observed.between(build, other)
            assert found
            wanted = observed.unconfirmed(found, build, other)
            return Confirmed() if wanted else as_failure(
                observed, build, other, is_right=is_right
            ), wanted
    return Confirmed(), []


def as_failure(observed: Observed, bad: str, other: str, *, is_right: bool) -> Confirmed:
    """What the bad build does, as far as that differs from the other."""
    found, own = observed.between(bad, other), observed.first(bad)
    assert found
    signature = named.BehavesAs(
        own, found, observed.noise, observed.first(other) if is_right else None
    )
    symptom = named.SYMPTOMS[found.first.kind]
    return Confirmed(frozenset({symptom}), frozenset({signature}), sightings=(Sighting(own),))


def can_be_answered(claim: Claim, found_in_output: bool) -> bool:
    """`good` and `bad` also bound a search, and other output is not the crash that it is for."""
    return claim.may_mean_values or not found_in_output


def _sign(observed: Observed, build: str, other: str) -> bool | None:
    """Whether the other build is right. None unless something speaks for this one as the bug."""
    case, repro, found = observed.case, observed.repro, observed.between(build, other)
    if found is None:
        return None
    claim, names = case.claim, (case.options.bad, case.options.good)
    told = [name and case.axis.resolve(name, list(case.builds)) for name in names]
    if told == [build, other] and can_be_answered(claim, bool(found.lines)):
        return True
    if {found.first.kind, found.second.kind} == {"finishes", "exits"}:
        # The script's own check has turned. Its output or a comment tells which way is the bug.
        output = output_difference(observed.first(build), observed.first(other), observed.noise)
        is_quoted = output and named.is_quoted(output.only_first, claim, repro)
        is_said = found.first.kind == "finishes" and says_zero_means_bug(repro.script)
        return True if is_quoted or is_said else None
    backwards = Difference(
        found.second, found.first, found.lines, found.only_second, found.only_first
    )
    if not (found.lines and claim.may_mean_values) or named.is_right(backwards, claim):
        return None
    if named.is_right(found, claim):
        return True
    own, theirs = (
        named.is_quoted(one, claim, repro) for one in (found.only_first, found.only_second)
    )
    is_newer = case.axis.build(other) > case.axis.build(build)
    if not own or (theirs and (is_newer or other in reporters_builds(case))):
        return None
    # A report of a regression shows the older output too. Otherwise nothing says what is right.
    return False if is_newer else theirs or None
