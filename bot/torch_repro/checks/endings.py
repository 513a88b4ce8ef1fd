"""Judges how an attempt ended: at a limit, with an exception, by a signal or with a status."""

import math
import re

from torch_repro.checks import failures
from torch_repro.checks.doubts import NO_TEST_RAN, skipped_work
from torch_repro.checks.exceptions import judge_exception, judge_swallowed
from torch_repro.checks.excerpts import excerpt, one_line
from torch_repro.checks.model import JudgeInput, Judgement
from torch_repro.model.attempt import Observation
from torch_repro.model.claim import UNSTATED
from torch_repro.model.finding import Obstacle
from torch_repro.source.messages import says_the_same
from torch_repro.source.syntax import parse
from torch_repro.source.top_level import is_exit, top_statements

LIMITS = {
    "time": "the time limit",
    "memory": "the memory limit",
    "processes": "the limit on processes",
    "disk": "the disk limit",
    "output": "the limit on output",
}
# A slow compile is not a hang.
STILL_COMPILING = re.compile(r"/_inductor/(?:codecache|cpp_builder|async_compile|cpu_vec_isa)\.py")
NUMBER = r"[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?(?:e-?[0-9]+)?"
# Python's, or a shell's.
SLEEP = re.compile(rf"\bsleep[( ] *({NUMBER}(?: *\* *{NUMBER})*)")
# How torchrun tells of a worker that was killed.
WORKER_SIGNAL = re.compile(r"Signal \d+ \((SIG\w+)\) received by PID")
USAGE_ERROR = re.compile(r"error: the following arguments are required: .*")


def ran_through(seen: Observation) -> bool:
    return not (seen.limit or seen.uncaught or seen.signal or seen.exit_code)


def judge_limit(given: JudgeInput) -> Judgement | None:
    return _stopped(given, LIMITS[given.seen.limit]) if given.seen.limit else None


def judge_errors(given: JudgeInput) -> Judgement | None:
    seen = given.seen
    if seen.uncaught:
        return judge_exception(given, failures.from_thrown(seen.uncaught, given.repro.script))
    if seen.signal:
        return None
    return _failed_quietly(given) if seen.exit_code else judge_swallowed(given)


def judge_signal(given: JudgeInput) -> Judgement | None:
    return _crashed(given, given.seen.signal) if given.seen.signal else None


def cannot_run(obstacle: Obstacle) -> Judgement:
    return Judgement("cannot_run", one_line(obstacle.subject), obstacle=obstacle)


def _stopped(given: JudgeInput, limit: str) -> Judgement:
    stderr = given.seen.stderr
    if given.seen.limit == "time" and _sleeps_long(given):
        limit += ", most of which it asks to sleep"
    elif given.seen.limit == "time" and given.claim.hangs and not STILL_COMPILING.search(stderr):
        summary = f"still running after {given.seen.seconds:.0f} s"
        return Judgement("same_failure", summary, excerpt(stderr), "hang")
    return cannot_run(Obstacle(kind="limit", subject=limit))


def _sleeps_long(given: JudgeInput) -> bool:
    """Such a script would still be running on a build without the hang too."""
    code = "\n".join((given.repro.script, *given.repro.files.values()))
    asked = sum(math.prod(map(float, factors.split("*"))) for factors in SLEEP.findall(code))
    return asked > given.seen.seconds / 2


def _crashed(given: JudgeInput, signal: str) -> Judgement:
    claim, stderr = given.claim, given.seen.stderr
    last_words = stderr.partition("Fatal Python error")[0][-2000:]
    quoted = any(says_the_same(error.message, last_words) for error in claim.errors)
    is_quiet = claim.wrong_result or claim.unobservable not in (None, UNSTATED)
    unquoted = given.anchoring and given.repro.said_to_fail and not (claim.is_loud or is_quiet)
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


def _failed_quietly(given: JudgeInput) -> Judgement:
    """A test runner, a launcher or the script itself reported the error and exited."""
    seen = given.seen
    output = f"{seen.stdout}\n{seen.stderr}"
    if NO_TEST_RAN.search(output):
        return Judgement("inconclusive", "no test ran", question="whole_script")
    if usage := USAGE_ERROR.search(output):
        subject = usage[0].removeprefix("error: ")
        return cannot_run(Obstacle(kind="missing_file", subject=subject, fault="input"))
    if worker := WORKER_SIGNAL.search(output):
        return _crashed(given, worker[1])
    found = [failures.from_thrown(thrown, given.repro.script) for thrown in seen.caught]
    found += failures.written_in(output)
    judgements = [judge_exception(given, failure) for failure in found]
    same = [judgement for judgement in judgements if judgement.outcome == "same_failure"]
    if not judgements:
        return _exited(given)
    # An error that the script handled says nothing about why it then exited with a failure.
    return next(
        iter(same or [one for one in judgements if one.outcome != "passes"]), _exited(given)
    )


def _exited(given: JudgeInput) -> Judgement:
    """A script may do its own check at its end, and tell the result only by its exit status."""
    seen, claim = given.seen, given.claim
    signature = ("exit", str(seen.exit_code))
    is_meant = (
        given.anchoring and not claim.is_loud and (given.repro.said_to_fail or claim.wrong_result)
    )
    tree = parse(given.repro.script)
    exits = tree and any(map(is_exit, top_statements(tree.body))) and not skipped_work(given)
    # A message says why it gave up, and that is seldom the bug.
    is_check = exits and (
        given.passes_elsewhere or not seen.stderr.strip() or "Warning" in seen.stderr
    )
    same = is_check and (is_meant or signature in given.confirmed.signatures)
    return Judgement(
        "same_failure" if same and not given.other_device else "other_failure",
        f"exit status {seen.exit_code}",
        excerpt(seen.stderr),
        "exception",
        signatures=frozenset({signature}),
    )
