"""The verdict compares the picked behaviour with the newest build's. Doubts can only lower it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch_repro.checks import failures
from torch_repro.checks.behaviour import observe
from torch_repro.model.case import Case, History
from torch_repro.model.claim import QuotedError
from torch_repro.model.finding import JUDGED, Finding, Obstacle, Outcome, Question, Verdict
from torch_repro.search import first_builds
from torch_repro.search.dependencies import replaced_versions, unavailable_version, why_not_run
from torch_repro.search.evidence import Evidence
from torch_repro.search.repeats import is_firm
from torch_repro.search.runs import JudgedRun

# By the outcome on the newest build that ran, once the failure has shown.
BY_NEWEST: dict[Outcome, Verdict] = {
    "same_failure": "reproduced",
    "inconclusive": "inconclusive",
    "passes": "fixed",
    "other_failure": "changed",
}
SYSTEMS = {"macos": "macOS", "windows": "Windows"}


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
    # The time budget or a signal has ended the search before its last step.
    is_unfinished: bool = False


@dataclass(frozen=True)
class Objection:
    question: Question | None = None
    note: str | None = None


Doubt = Callable[[Finding, Facts], Objection | None]
# Each doubt with the verdicts that it speaks against.
Doubts = Sequence[tuple[Doubt, tuple[Verdict, ...]]]


def with_verdict(finding: Finding, facts: Facts) -> Finding:
    """For one bug, once all else about it is known."""
    case, evidence = facts.case, facts.scripts[0]
    if evidence.having("same_failure"):
        newest = _newest(evidence).judgement
        verdict = "changed" if newest.reworded else BY_NEWEST[newest.outcome]
        finding = finding.but(verdict=verdict, question=newest.question)
    else:
        obstacle = _obstacle(case, evidence)
        finding = finding.but(
            verdict="cannot_run" if obstacle else "not_reproduced", obstacle=obstacle
        )
    return doubted(finding, ABOUT_A_BUG, facts)


def _newest(evidence: Evidence) -> JudgedRun:
    return evidence.runs[evidence.having(*JUDGED, "inconclusive")[-1]]


def _obstacle(case: Case, evidence: Evidence) -> Obstacle | None:
    runs = evidence.runs
    obstacle = case.repros[evidence.candidate].obstacle or unavailable_version(case, evidence)
    if obstacle or not runs or len(evidence.having("cannot_run")) < len(runs):
        return obstacle
    home = [runs[build] for build in first_builds.home_builds(case) if build in runs]
    return (home or [*runs.values()])[-1].judgement.obstacle


def doubted(finding: Finding, doubts: Doubts, facts: Facts) -> Finding:
    """The first doubt that objects makes it inconclusive."""
    for doubt, against in doubts:
        if finding.verdict in against and (objection := doubt(finding, facts)):
            lowered = finding.but(verdict="inconclusive", question=objection.question)
            return lowered.with_notes(*filter(None, [objection.note]))
    return finding


def no_range_ends_it(finding: Finding, facts: Facts) -> Objection | None:
    """The range was withheld, or a control run gave the change to something else."""
    is_ended = finding.gone or (finding.library and finding.library.gone)
    return None if is_ended or _newest(facts.scripts[0]).failures else Objection()


def pass_was_not_repeated(finding: Finding, facts: Facts) -> Objection | None:
    evidence = facts.scripts[0]
    passing = evidence.having("passes")
    home = [build for build in passing if build in first_builds.home_builds(facts.case)]
    builds = passing[-1:] if finding.verdict == "fixed" else home
    return None if all(is_firm(evidence, build) for build in builds) else Objection()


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
    """Without a version in the report, the builds that the user has named stand for it."""
    case, reported = facts.case, first_builds.reported_version(facts.case)
    if case.options.bad or (case.options.versions and not reported):
        return None
    if not reported:
        return Objection("version", "The report does not say which build it is about.")
    own = case.axis.resolve(reported.public, list(case.builds))
    is_run = own in facts.scripts[0].having("passes")
    return None if is_run else Objection("version", "The reporter's own build was not run.")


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
        return any(failures.is_quoted(failure, [quote]) for failure in seen)

    # One failure is often quoted twice, with and without its wrapper.
    seen += [failures.from_quote(quote) for quote in quotes if has_shown(quote)]
    if all(has_shown(quote) or not failures.from_quote(quote).words for quote in quotes):
        return None
    note = (
        "The report quotes a further error that no run showed, so only a part of it may be fixed."
    )
    return Objection("whole_script", note)


def search_is_unfinished(_finding: Finding, facts: Facts) -> Objection | None:
    """Its control runs may not have been made."""
    return Objection() if facts.is_unfinished else None


ABOUT_A_BUG: Doubts = (
    (no_range_ends_it, ("fixed", "changed")),
    (reporters_build_did_not_pass, ("not_reproduced",)),
    (another_script_could_not_run, ("not_reproduced",)),
    (reporters_build_was_not_run, ("not_reproduced",)),
    (passed_on_another_python, ("not_reproduced",)),
    (condition_was_not_met, ("not_reproduced",)),
    (library_version_was_not_run, ("not_reproduced",)),
    (pass_was_not_repeated, ("fixed", "not_reproduced")),
)
ABOUT_A_REPORT: Doubts = (
    (another_bug_is_not_gone, ("fixed",)),
    (another_bug_is_not_cleared, ("not_reproduced",)),
    (quoted_error_never_showed, ("fixed",)),
    (search_is_unfinished, ("fixed", "not_reproduced")),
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
