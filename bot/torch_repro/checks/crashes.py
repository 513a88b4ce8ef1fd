"""Judges an attempt that a signal killed, or whose worker it killed."""

from torch_repro.checks.excerpts import excerpt
from torch_repro.checks.model import Check, JudgeInput, Judgement
from torch_repro.source.messages import says_the_same


def judge_crash(given: JudgeInput) -> Judgement | None:
    if not given.behaviour.signals:
        return None
    signal = given.behaviour.signals[0]
    claim, stderr = given.claim, given.seen.stderr
    last_words = stderr.partition("Fatal Python error")[0][-2000:]
    quoted = any(says_the_same(error.message, last_words) for error in claim.errors)
    is_quiet = claim.wrong_result or claim.names_complaint
    unquoted = given.anchoring and given.repro.role.said_to_fail and not (claim.is_loud or is_quiet)
    same = claim.crash_signal or quoted or unquoted or "crash" in given.confirmed.symptoms
    if signal in {"SIGTERM", "SIGINT", "SIGPIPE", "SIGHUP", "SIGALRM"}:
        same = False
    return Judgement(
        "same_failure" if same else "other_failure",
        f"killed by {signal}",
        excerpt(stderr),
        "crash",
        # One stray write can end in any of the fatal signals.
        reworded=bool(same) and claim.crash_signal not in {None, signal},
    )


CRASH = Check(
    "crash",
    lambda claim: claim.crash_signal,
    judge_crash,
    lambda claim, _: [f"a crash with {claim.crash_signal}"] if claim.crash_signal else [],
    quotes=lambda claim: filter(None, [claim.crash_signal]),
    is_always_made=True,
)
