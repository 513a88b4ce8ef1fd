"""Judges by the reporter's own build, where no quote that was read has shown on any.

What the script does there is the first candidate for the complaint. It takes a second sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch_repro.checks import obstacles, printed
from torch_repro.checks.behaviour import Behaviour
from torch_repro.checks.differences import Difference, Noise, difference
from torch_repro.checks.doubts import doubt_about_pass
from torch_repro.checks.excerpts import excerpt, one_line
from torch_repro.checks.failures import Signature
from torch_repro.checks.model import JudgeInput, Judgement, cannot_run
from torch_repro.model.claim import Claim
from torch_repro.model.finding import ShownBehaviour, Symptom
from torch_repro.model.reading import Repro
from torch_repro.source.own_verdicts import alarms_of

SYMPTOMS: dict[str, Symptom] = {
    "raises": "exception", "catches": "exception", "exits": "exception", "crashes": "crash",
    "stalls": "hang", "prints": "wrong_output", "finishes": "missing_error",
}  # fmt: skip
SUMMARIES = {
    "prints": "prints {}", "exits": "exit status {}", "crashes": "killed by {}",
    "stalls": "still running at the time limit", "finishes": "it completes without an error",
}  # fmt: skip


@dataclass(frozen=True)
class BehavesAs(Signature):
    bad: Behaviour
    # From the bad build to another, which tells what in its behaviour is meant.
    difference: Difference
    noise: Noise
    # A behaviour that is known to be right.
    good: Behaviour | None = None


@dataclass(frozen=True)
class PrintsAlarm(Signature):
    """The script's own check has failed, and it says so in these words."""

    text: str


def judge_named(given: JudgeInput) -> Judgement | None:
    named, alarms = given.confirmed.of_kind(BehavesAs), given.confirmed.of_kind(PrintsAlarm)
    if not (named or alarms):
        return None
    if obstacle := obstacles.obstacle_to_comparing(given):
        return cannot_run(obstacle)
    return _by_behaviour(given, *named) if named else _by_alarm(given, alarms)


def _by_behaviour(given: JudgeInput, named: BehavesAs) -> Judgement:
    own, lines = given.behaviour, named.difference.lines
    found = difference(named.bad, own, named.noise, lines)
    if found is None:
        same = _described(given, named.difference.first)
        return replace(same, outcome="same_failure", signatures=frozenset({named}))
    if named.good and not difference(named.good, own, named.noise, lines):
        return Judgement("passes")
    if found.lines and is_right(found, given.claim):
        return doubt_about_pass(given) or Judgement("passes", "prints what the report expects")
    return _described(given, found.second)


def _by_alarm(given: JudgeInput, alarms: frozenset[PrintsAlarm]) -> Judgement:
    own, bad = given.behaviour, given.confirmed.sightings[-1:]
    found = difference(bad[0].behaviour, own, only=frozenset()) if bad else None
    lines = (
        line for line in own.seen.stdout.splitlines() if any(one.text in line for one in alarms)
    )
    if line := next(lines, None):
        summary = one_line(f"the script's own check fails: {line}")
        return Judgement("same_failure", summary, symptom="wrong_output", signatures=alarms)
    if found and found.second.kind not in ("finishes", "exits"):
        return _described(given, found.second)
    return doubt_about_pass(given) or Judgement("passes", "the script's own check passes")


def _described(given: JudgeInput, shown: ShownBehaviour) -> Judgement:
    error = next((one for one in given.behaviour.errors if one.summary == shown.text), None)
    has_stack = shown.kind in ("crashes", "stalls")
    return Judgement(
        "other_failure",
        one_line(SUMMARIES.get(shown.kind, "{}").format(shown.text)),
        error.traceback if error else excerpt(given.seen.stderr) * has_stack,
        SYMPTOMS[shown.kind],
        error=error,
        missing_api=bool(error and obstacles.lacks_api(error)),
    )


def alarm_in(given: JudgeInput) -> PrintsAlarm | None:
    """On another device, or beside an error, the script's check may fail for another reason."""
    claim = given.claim
    if (
        given.other_device
        or given.behaviour.errors
        or given.behaviour.signals
        or not claim.may_mean_values
    ):
        return None
    found = (one for one in alarms_of(given.repro.script) if one in given.seen.stdout)
    return next(map(PrintsAlarm, found), None)


def is_quoted(lines: Sequence[str], claim: Claim, repro: Repro) -> bool:
    """The report shows one of these lines of output, and not as the right one."""
    texts = (*claim.outputs, *claim.unlabelled.outputs, *claim.passages)
    commented = [printed.values_in(one).observed for one in repro.traits.print_comments.values()]
    return any(
        (
            any(printed.is_quoted_in(line, text) for text in texts)
            or printed.values(line) in filter(None, commented)
        )
        and not any(printed.is_quoted_in(line, text) for text in claim.expected.outputs)
        for line in lines
    )


def is_right(found: Difference, claim: Claim) -> bool:
    """For the second side, where the first is the complaint."""
    new, old = "\n".join(found.only_second), "\n".join(found.only_first)
    wished = (*claim.wishes, *(f"`{one}`" for one in claim.expected.outputs))
    return any(printed.grants(wish, new, old) for wish in wished)
