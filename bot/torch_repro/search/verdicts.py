"""One table decides a verdict. A list of doubts follows, and each can only lower it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from torch_repro.checks import failures
from torch_repro.checks.behaviour import observe
from torch_repro.checks.wrong_output import PrintsQuote
from torch_repro.model.case import Case, History
from torch_repro.model.claim import QuotedError
from torch_repro.model.finding import JUDGED, Finding, Obstacle, Outcome, Question, Verdict
from torch_repro.search import first_builds
from torch_repro.search.dependencies import replaced_versions, unavailable_version, why_not_run
from torch_repro.search.evidence import Evidence
from torch_repro.search.runs import JudgedRun

# By the outcome on the newest build that could be judged, once the failure has shown.
BY_NEWEST: dict[Outcome, Verdict] = {
    "same_failure": "reproduced",
    "passes": "fixed",
    "other_failure": "changed",
}
SYSTEMS = {"macos": "macOS", "windows": "Windows"}


def verdict_of(case: Case, evidence: Evidence) -> tuple[Verdict, Obstacle | None]:
    runs = evidence.runs
    if evidence.having("same_failure"):
        return BY_NEWEST[runs[evidence.having(*JUDGED)[-1]].outcome], None
    obstacle = case.repros[evidence.candidate].obstacle or unavailable_version(case, evidence)
    if not obstacle and runs and len(evidence.having("cannot_run")) == len(runs):
        home = [runs[build] for build in first_builds.home_builds(case) if build in runs]
        obstacle = (home or [*runs.values()])[-1].judgement.obstacle
    return "cannot_run" if obstacle else "not_reproduced", obstacle


@dataclass(frozen=True)
class Facts:
    """What a doubt may look at, beside the Finding."""

    case: Case
    history: History
    # For one bug: the evidence of its chosen script, and then of its other scripts.
    scripts: Sequence[Evidence] = ()
    # For a whole report: its other bugs, and the scripts that turned out to be no bug.
    bugs: Sequence[Finding] = ()
    variants: Sequence[Finding] = ()
    # A signal ended the search.
    is_stopped: bool = False


@dataclass(frozen=True)
class Objection:
    question: Question | None = None
    note: str | None = None


Doubt = Callable[[Finding, Facts], Objection | None]
# Each doubt with the verdicts that it speaks against.
Doubts = Sequence[tuple[Doubt, tuple[Verdict, ...]]]


def doubted(finding: Finding, doubts: Doubts, facts: Facts) -> Finding:
    """The first doubt that objects makes it inconclusive."""
    for doubt, against in doubts:
        if finding.verdict in against and (objection := doubt(finding, facts)):
            lowered = finding.but(verdict="inconclusive", question=objection.question)
            return lowered.with_notes(*filter(None, [objection.note]))
    return finding


def no_range_ends_it(finding: Finding, _facts: Facts) -> Objection | None:
    """The range was withheld, or a control run gave the change to something else."""
    library = finding.library
    return None if finding.gone or (library and library.gone) else Objection()


def newest_release_tested_nothing(_finding: Finding, facts: Facts) -> Objection | None:
    """The script ran there, so the failure may well be gone. A nightly alone is named instead."""
    evidence, build = facts.scripts[0], facts.case.axis.build
    later = [
        one
        for one in evidence.having("inconclusive")
        if build(one) > build(evidence.having("same_failure")[-1])
    ]
    releases = [one for one in later if not build(one).is_nightly]
    return Objection(evidence.runs[releases[-1]].judgement.question) if releases else None


def quote_misses_the_change(_finding: Finding, facts: Facts) -> Objection | None:
    """Only a quote shows on the newest build, and the script ends otherwise than it used to."""
    evidence = facts.scripts[0]
    failing, observed = evidence.having("same_failure"), evidence.observed
    shown, home = evidence.runs[failing[-1]].judgement, first_builds.home_builds(facts.case)
    if not shown.signatures or shown.signatures != {*shown.of_kind(PrintsQuote)}:
        return None
    compared = [one for one in (*home, failing[-1]) if one in observed.behaviours.keys() & failing]
    found = compared and observed.between(compared[0], compared[-1])
    return Objection("expected_output") if found and not found.lines else None


def reporters_build_did_not_pass(_finding: Finding, facts: Facts) -> Objection | None:
    runs, able = facts.scripts[0].runs, _on_reporters_builds(facts)
    if able and all(run.outcome == "passes" for run in able):
        return None
    asked = (run.judgement.question for run in (*able, *runs.values()))
    return Objection(next(filter(None, asked), "failure") if runs else None)


def another_script_could_not_run(_finding: Finding, facts: Facts) -> Objection | None:
    obstacles = filter(None, (repro.obstacle for repro in facts.case.repros.values()))
    if any(obstacle.kind in ("hardware", "package") for obstacle in obstacles):
        return Objection("whole_script", "Another of the report's scripts could not run.")
    return None


def reporters_build_was_not_run(_finding: Finding, facts: Facts) -> Objection | None:
    case, reported = facts.case, first_builds.reported_version(facts.case)
    if case.options.versions:
        return None
    if first_builds.below_floor(case):
        return Objection("version", "The reporter's build is older than any that was run.")
    if reported and reported > Version(first_builds.home_builds(case)[-1]):
        return Objection("version", "The reporter's build is newer than any that was run.")
    return None


def passed_on_another_python(_finding: Finding, facts: Facts) -> Objection | None:
    note = other_python(facts.case, facts.scripts[0], _on_reporters_builds(facts)[-1])
    return Objection("version", note) if note and not facts.case.options.python else None


def condition_was_not_met(_finding: Finding, facts: Facts) -> Objection | None:
    unmet = facts.case.repros[facts.scripts[0].candidate].role.unmet_condition
    if system := SYSTEMS.get(facts.case.reading.reporter.os or ""):
        unmet = f"The report is from {system}; this is Linux."
    return Objection("conditions", unmet) if unmet else None


def library_version_was_not_run(_finding: Finding, facts: Facts) -> Objection | None:
    case, evidence = facts.case, facts.scripts[0]
    replaced = {build for others in replaced_versions(case, evidence).values() for build in others}
    is_missed = replaced.intersection(first_builds.home_builds(case)) or why_not_run(case, evidence)
    return Objection("version") if is_missed else None


def another_bug_is_not_gone(_finding: Finding, facts: Facts) -> Objection | None:
    def is_gone(bug: Finding) -> bool:
        outcomes = [run.outcome for run in bug.runs]
        return bug.verdict == "fixed" or (
            "same_failure" not in outcomes and outcomes[-1:] == ["passes"]
        )

    return None if all(map(is_gone, facts.bugs)) else Objection("whole_script")


def another_bug_is_not_cleared(_finding: Finding, facts: Facts) -> Objection | None:
    is_unrun = any(one.verdict == "cannot_run" for one in facts.variants)
    is_open = any(one.verdict != "not_reproduced" for one in facts.bugs)
    return Objection("whole_script") if is_unrun or is_open else None


def quoted_error_never_showed(_finding: Finding, facts: Facts) -> Objection | None:
    claims = facts.case.reading.claims
    quotes = list(dict.fromkeys(one for claim in claims for one in claim.errors))
    if len(quotes) < 2:
        return None
    observations = filter(None, (attempt.observation for attempt in facts.history.values()))
    seen = [failure for one in observations for failure in observe(one, "").every_error]

    def has_shown(quote: QuotedError) -> bool:
        return any(failures.compare([quote], failure) for failure in seen)

    # One failure is often quoted twice, with and without its wrapper.
    seen += [failures.from_quote(quote) for quote in quotes if has_shown(quote)]
    if all(has_shown(quote) or not failures.from_quote(quote).has_words for quote in quotes):
        return None
    note = (
        "The report quotes a further error that no run showed, so only a part of it may be fixed."
    )
    return Objection("whole_script", note)


def search_was_stopped(_finding: Finding, facts: Facts) -> Objection | None:
    """Its passes may not have been repeated."""
    return Objection() if facts.is_stopped else None


ABOUT_A_BUG: Doubts = (
    (no_range_ends_it, ("fixed", "changed")),
    (newest_release_tested_nothing, ("reproduced",)),
    (quote_misses_the_change, ("reproduced",)),
    (reporters_build_did_not_pass, ("not_reproduced",)),
    (another_script_could_not_run, ("not_reproduced",)),
    (reporters_build_was_not_run, ("not_reproduced",)),
    (passed_on_another_python, ("not_reproduced",)),
    (condition_was_not_met, ("not_reproduced",)),
    (library_version_was_not_run, ("not_reproduced",)),
)
ABOUT_A_REPORT: Doubts = (
    (another_bug_is_not_gone, ("fixed",)),
    (another_bug_is_not_cleared, ("not_reproduced",)),
    (quoted_error_never_showed, ("fixed",)),
    (search_was_stopped, ("fixed", "not_reproduced")),
)


def other_python(case: Case, evidence: Evidence, run: JudgedRun) -> str | None:
    """A note for a pass. It matters where Dynamo reads the script's bytecode."""
    reported, used = case.reading.reporter.python, run.attempt.python
    if case.repros[evidence.candidate].traits.compiles and reported not in (None, used):
        return f"The report is from Python {reported}, and the script passed on {used}."
    return None


def _on_reporters_builds(facts: Facts) -> list[JudgedRun]:
    """The same script with an optional package is as much the reporter's as the one without."""
    repros, home = facts.case.repros, first_builds.home_builds(facts.case)
    script = repros[facts.scripts[0].candidate].script
    return [
        run
        for evidence in facts.scripts
        if repros[evidence.candidate].script == script
        for build, run in evidence.runs.items()
        # A neighbour that is too old for the script cannot have had the failure.
        if build in home and getattr(run.judgement.obstacle, "kind", None) != "missing_api"
    ]
