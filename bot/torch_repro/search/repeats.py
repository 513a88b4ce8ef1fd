"""The repeats that a pass must survive. The same process twice would have the same luck twice."""

from dataclasses import replace

from torch_repro.checks.specs import measure_for
from torch_repro.model.attempt import Attempt
from torch_repro.model.case import History, Probe
from torch_repro.search.evidence import Evidence
from torch_repro.search.runs import MOST_ATTEMPTS, STEADY, JudgedRun
from torch_repro.source.measuring import watches_objects

TOO_RARE = "the failure is too rare for these passes to rule it out"
# Only an attempt with marks and traced output shows these.
TRACED = {"prints", "alarms", "catches", "completes", "grows"}


def repeats_of_pass(
    evidence: Evidence, first: Probe, made: History, *, is_hint: bool
) -> list[Probe]:
    """For a hint one pass is enough, unless the failure shows only at times."""
    repro, complaint = evidence.case.reading.candidates[evidence.candidate], evidence.complaint
    count = evidence.attempts_to_pass if complaint or not is_hint else STEADY
    plain = [
        replace(first, repeat=at) for at in range(1, count * (STEADY < count <= MOST_ATTEMPTS))
    ]
    if is_hint:
        return plain
    bare, stressed = (replace(first, mode=mode) for mode in ("bare", "stressed"))
    if complaint and (repro.test or any(part.kind in TRACED for part in complaint.parts)):
        bare = replace(first, repeat=1)
    seen = made.get(stressed, Attempt()).observation
    is_about_memory = measure_for(evidence.case.claim) == "memory" or watches_objects(repro.script)
    if is_about_memory or (seen and seen.limit):
        stressed = replace(first, repeat=2)
    # Where no build fails, there is no luck that the bot's own imports could have brought.
    return list(dict.fromkeys([stressed, *[bare] * bool(complaint), *plain]))


def repeats_of_end(evidence: Evidence, build: str) -> list[Probe]:
    """Those that a build still needs, before a verdict or a range may rest on it."""
    run, first = evidence.runs[build], evidence.case.probe(evidence.candidate, build)
    if run.measurement:
        return []
    if run.outcome == "passes":
        probes = repeats_of_pass(evidence, first, evidence.history, is_hint=False)
    else:
        count = (
            evidence.attempts_to_fail
            if run.failures and not _has_failed_only_at_first(run)
            else min(evidence.attempts_to_pass, MOST_ATTEMPTS)
        )
        probes = [replace(first, repeat=at) for at in range(1, count)] * (run.made < count)
    # Two at a time, since the first failure makes the rest needless.
    return [probe for probe in probes if probe not in evidence.history][:2]


def is_firm(evidence: Evidence, build: str) -> bool:
    run = evidence.runs[build]
    needed = (
        1 if run.measurement else STEADY + (run.outcome == "passes" and bool(evidence.complaint))
    )
    is_too_rare = evidence.attempts_to_pass > MOST_ATTEMPTS and not run.failures
    is_open = _has_failed_only_at_first(run) or repeats_of_end(evidence, build)
    return run.ran >= needed and not (is_too_rare or is_open)


def _has_failed_only_at_first(run: JudgedRun) -> bool:
    """A first attempt may be forked, and a range must rest on new processes."""
    return (
        run.flaky and run.failures == 1 and (run.probe.mode, run.probe.repeat) == ("as_written", 0)
    )
