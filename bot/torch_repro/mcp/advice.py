"""What an agent can try next. No sentence here holds any text of a report or a script."""

import re
from collections.abc import Iterator

from torch_repro.model.claim import Claim, QuietSymptom
from torch_repro.model.finding import SAW_THE_FAILURE, Finding, Obstacle, ObstacleKind, Question
from torch_repro.model.reading import Reading
from torch_repro.model.subject import subject_ranges

WRITE_SCRIPT = (
    "Write a script from the report's words, and put it in the case under `bugs[0].scripts`, as "
    "`- code: |`. It must run by itself, and fail only because of the reported bug."
)
STATE_CLAIM = (
    "Replace `claim` with what goes wrong: `errors: [{kind, message}]`, `crash_signal`, `hangs` or "
    "`warnings`. For a wrong result, have the script assert the right one with a message, and "
    "claim that AssertionError."
)
COMPLETE_SCRIPT = (
    "Complete the script, and call what it defines. Then remove `complete`, `differs` and "
    "`unmet_condition` from the case where they no longer hold, or no pass will count."
)
NAME_VERSION = "Set `versions.torch` to the reporter's build, if the report tells it."
NOT_THE_SCRIPT = "The trouble is on this machine, so the script needs no change. Tell the person."

FOR_OBSTACLE: dict[ObstacleKind, str] = {
    "hardware": "The hardware is missing. Rewrite it for the CPU only if the bug may show there.",
    "package": "Replace that package's part with plain torch. `builds` lists the allowed packages.",
    "network": "There is no network. Use random tensors of the same shape and dtype.",
    "missing_file": "Have the script make that file, or add it under the script's `files`.",
    "undefined_name": "Define or import that name in the script.",
    "syntax": "Correct the script's syntax.",
    "missing_api": "Check that name, or choose builds that have it with `options.versions`.",
    "python": "Choose another `options.python` or other builds. `builds` lists their Pythons.",
    "limit": "Use smaller tensors, fewer steps or less output.",
    "library": "Check the library's name, and its version under `versions.packages`.",
    "model": "Build the model from a config, with random weights.",
}
FOR_QUESTION: dict[Question, str] = {
    "failure": STATE_CLAIM,
    "which_quote": "Move the claim's `unlabelled_` quotes to what is seen, or to what is expected.",
    "expected_output": STATE_CLAIM,
    "whole_script": COMPLETE_SCRIPT,
    "cpu": "The report is about a GPU, so a pass on the CPU rules nothing out. Tell the person.",
    "version": "The reporter's own build was not judged. Set `versions.torch`, and run that build.",
    "better_version": "Name an older build that was better, in `options.good`.",
    "conditions": "The failure may need more than this script. Add the steps in the report.",
    "which_side": "If the report tells which side is wrong, set `options.bad` and `options.good`.",
}


def what_is_missing(reading: Reading) -> Iterator[str]:
    repro = next(iter(reading.candidates), None)
    if repro is None:
        yield WRITE_SCRIPT
    elif repro.obstacle:
        yield _for_obstacle(repro.obstacle)
    elif (
        repro.traits.cut_short
        or not repro.traits.exercises
        or repro.role.differs
        or repro.role.unmet_condition
    ):
        yield COMPLETE_SCRIPT
    if not _names_a_failure(reading.claim):
        yield STATE_CLAIM
    if not reading.reporter.torch:
        yield NAME_VERSION


def what_to_try(finding: Finding) -> Iterator[str]:
    fails_otherwise = any(run.outcome == "other_failure" for run in finding.runs)
    if fails_otherwise:
        yield (
            "A build fails in another way than the claim says. Include `tracebacks`, and see "
            "whether the script is at fault."
        )
    if finding.verdict == "no_repro":
        yield WRITE_SCRIPT
    elif finding.verdict == "cannot_run":
        yield _for_obstacle(finding.obstacle)
    # A claim that was changed to fit a faulty script would give a false verdict.
    elif finding.verdict == "inconclusive" and not fails_otherwise:
        yield FOR_QUESTION[finding.question or "failure"]
    elif finding.verdict == "not_reproduced":
        yield "Check that the script does all that the report describes, before you rely on this."
    if finding.verdict not in SAW_THE_FAILURE and _lacks_reporters_build(finding):
        yield "The reporter's own release was not run. Add it to `options.versions`."
    if finding.verdict in SAW_THE_FAILURE:
        yield from _after_a_failure(finding)


def _after_a_failure(finding: Finding) -> Iterator[str]:
    if not finding.latest_tried:
        yield "The latest release was not run. Add `stable` to `options.versions`."
    if not finding.options.bisect:
        is_bounded = any(subject_ranges(finding))
        yield f"To {'narrow' if is_bounded else 'find'} the range, start it again with `bisect` on."
    if finding.verdict == "reproduced" and not (finding.patch or finding.cause):
        yield "To try a fix in torch's Python, start it again with the patch's text as `diff`."
    yield "Include `comment`, and show it to the person, who decides what is posted."


def _lacks_reporters_build(finding: Finding) -> bool:
    line = re.match(r"\d+\.\d+(?=\D|$)", finding.reported_torch or "")
    if not (line and finding.runs and finding.options.versions):
        return False
    return not any(run.torch.startswith(f"{line[0]}.") for run in finding.runs)


def _for_obstacle(obstacle: Obstacle | None) -> str:
    if obstacle and obstacle.fault:
        return (
            "Have the script write only to its own folder, ask for no input and need no launcher."
        )
    return FOR_OBSTACLE.get(obstacle.kind, NOT_THE_SCRIPT) if obstacle else NOT_THE_SCRIPT


def _names_a_failure(claim: Claim) -> bool:
    signs = (claim.errors, claim.crash_signal, claim.hangs, claim.warnings, claim.graph_break)
    return any(signs) or bool(claim.outputs) or claim.quiet not in (None, QuietSymptom.OTHER)
