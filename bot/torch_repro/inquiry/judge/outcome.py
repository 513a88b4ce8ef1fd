"""Decides the outcome of one attempt."""

import math
import re
from dataclasses import replace

from torch_repro.finding import Obstacle
from torch_repro.inquiry.judge import failures
from torch_repro.inquiry.judge.exceptions import judge_exception, judge_swallowed
from torch_repro.inquiry.judge.excerpts import excerpt, one_line
from torch_repro.inquiry.judge.logs import judge_graph_breaks, judge_warnings
from torch_repro.inquiry.judge.messages import says_the_same
from torch_repro.inquiry.judge.model import JudgeInput, Judgement
from torch_repro.inquiry.judge.wrong_output import judge_output

LIMITS = {
    "time": "the time limit",
    "memory": "the memory limit",
    "processes": "the limit on processes",
    "disk": "the disk limit",
    "output": "the limit on output",
}
NO_TEST_RAN = re.compile(
    r"^Ran 0 tests|^Ran (\d+) tests? .*\n\nOK \(skipped=\1\)|^(?:no tests ran|\d+ skipped) in ",
    re.MULTILINE,
)
# A slow compile is not a hang.
STILL_COMPILING = re.compile(r"/_inductor/(?:codecache|cpp_builder|async_compile|cpu_vec_isa)\.py")
NUMBER = r"[0-9]+(?:_[0-9]+)*(?:\.[0-9]*)?(?:e-?[0-9]+)?"
# Python's, or a shell's.
SLEEP = re.compile(rf"\bsleep[( ] *({NUMBER}(?: *\* *{NUMBER})*)")
USAGE_ERROR = re.compile(r"error: the following arguments are required: .*")


def judge(given: JudgeInput) -> Judgement:
    seen = given.seen
    if seen.limit:
        return _stopped(given, LIMITS[seen.limit])
    if seen.uncaught:
        return judge_exception(given, failures.from_thrown(seen.uncaught, given.repro.script))
    if seen.signal:
        return _crashed(given, seen.signal)
    return _failed_quietly(given) if seen.exit_code else _ran_through(given)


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
    unquoted = given.anchoring and given.repro.said_to_fail and not claim.errors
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
        return Judgement("inconclusive", "no test ran")
    if usage := USAGE_ERROR.search(output):
        return cannot_run(Obstacle(kind="missing_file", subject=usage[0].removeprefix("error: ")))
    if worker := re.search(r"Signal \d+ \((SIG\w+)\) received by PID", output):
        return _crashed(given, worker[1])
    found = [failures.from_thrown(thrown, given.repro.script) for thrown in seen.caught]
    found += failures.written_in(output)
    judgements = [judge_exception(given, failure) for failure in found]
    same = [judgement for judgement in judgements if judgement.outcome == "same_failure"]
    exited = Judgement("other_failure", f"exit status {seen.exit_code}", excerpt(seen.stderr))
    return next(iter(same or judgements), exited)


def _ran_through(given: JudgeInput) -> Judgement:
    claim, confirmed = given.claim, given.confirmed
    judgements = [judge_swallowed(given)]
    if claim.graph_break:
        judgements.append(judge_graph_breaks(given))
    if claim.warnings:
        judgements.append(judge_warnings(given))
    if claim.wrong_result and confirmed.symptoms <= {"wrong_output"}:
        judgements.append(judge_output(given))
    made = [judgement for judgement in judgements if judgement]
    eager_runs = max((judgement.eager_runs for judgement in made), default=0)
    same = [judgement for judgement in made if judgement.outcome == "same_failure"]
    # Once the failure is known, only doubts of its own kind stand in the way of a pass.
    relevant = [one for one in made if not confirmed or one.symptom in confirmed.symptoms]
    doubts = [judgement for judgement in relevant if judgement.outcome != "passes"]
    if reason := _why_a_pass_proves_nothing(given):
        doubts.append(Judgement("inconclusive", reason))
    judgement = next(iter(same or doubts or relevant), Judgement("passes"))
    return replace(judgement, eager_runs=eager_runs)


def _why_a_pass_proves_nothing(given: JudgeInput) -> str | None:
    claim, repro, seen = given.claim, given.repro, given.seen
    if NO_TEST_RAN.search(f"{seen.stdout}\n{seen.stderr}"):
        return "no test ran"
    if given.confirmed:
        return None
    if not repro.exercises:
        return "the script only defines things, and calls none of them"
    if claim.unobservable:
        return f"it ran, but a run cannot judge the reported {claim.unobservable}"
    if given.other_device:
        return "it ran, but not on the kind of device that the report is about"
    if repro.catches and not seen.caught:
        return "it ran, but the script could have caught the failure"
    observable = (claim.errors, claim.crash_signal, claim.hangs, claim.warnings, claim.graph_break)
    if not (any(observable) or claim.wrong_result or repro.said_to_fail):
        return "it ran, but the report names no failure to look for"
    return None
