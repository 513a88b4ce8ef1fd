"""A whole inquiry: its search, and the runs that tell torch's part from a library's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from torch_repro.model.axis import TORCH
from torch_repro.model.case import Case, History, Probe
from torch_repro.model.finding import JUDGED
from torch_repro.model.library import TIED_TO_TORCH, is_outside_search
from torch_repro.reading.scripts.packages import allowed_distributions
from torch_repro.search import planning
from torch_repro.search.concluding import leading_case
from torch_repro.search.evidence import Evidence
from torch_repro.search.first_builds import home_builds
from torch_repro.search.known_failure import cross_check_of
from torch_repro.search.library_builds import latest_release, searched_case, torch_case
from torch_repro.search.planning import Step, showing, weigh_all
from torch_repro.search.runs import JudgedRun
from torch_repro.search.side_runs import SideRun, controls_of, side_run, with_versions


def next_step(case: Case, history: History) -> Step | None:
    return next(filter(None, _steps(case, history)), None)


def _steps(case: Case, history: History) -> Iterator[Step | None]:
    searched = searched_case(case)
    yield from _search(searched, history)
    if case.held or not case.releases:
        return
    lead = leading_case(searched, history)
    if (check := torch_check(case, lead, history)) is not None:
        if step := planning.next_step(check.first, history):
            yield replace(step, purpose="trying another torch")
        if check.search:
            yield from _search(check.search, history)
    if (latest := latest_run(case, lead, history)) and latest.wanted:
        yield Step("trying the library's latest release", [latest.wanted])
    if wanted := [run.wanted for run in checkout_runs(lead, history) if run.wanted]:
        yield Step("trying the checkout", wanted)


def checkout_runs(lead: Case, history: History) -> list[SideRun]:
    """A working tree, and a commit that lacks the latest release. Each changes only its own row."""
    outside = list(filter(is_outside_search, lead.sources))
    if not (outside and (check := cross_check_of(lead, history))):
        return []
    return [side_run(check, history, lead.probe(check.candidate, one)) for one in outside]


def _search(case: Case, history: History) -> Iterator[Step | None]:
    yield planning.next_step(case, history)
    if any(attempt.libraries for attempt in history.values()):
        controls = (one for bug in case.for_each_bug() for one in controls_of(bug, history))
        if wanted := [run.wanted for one in controls for run in one.runs if run.wanted]:
            yield Step("changing one thing at a time", list(dict.fromkeys(wanted)))


@dataclass(frozen=True)
class TorchCheck:
    """One version of the searched library, on other builds of torch than the held one."""

    first: Case
    # Set once torch is seen, or said, to matter.
    search: Case | None


def torch_check(case: Case, lead: Case, history: History) -> TorchCheck | None:
    """`lead` is the searched case of the bug that decides the verdict."""
    evidence = chosen_evidence(lead, history)
    if lead.axis == case.axis or evidence is None or not evidence.runs:
        return None
    failing = evidence.having("same_failure")
    version = (failing or home_builds(lead) or [*evidence.runs])[-1]
    held, options = lead.held[TORCH.subject], torch_case(case).options
    whole = replace(torch_case(case), held={lead.axis.subject: version}, home=(held,), bug=lead.bug)
    newest = ("stable",) if options.bisect or not options.versions else ()
    only = {"versions": (held, *options.versions, *newest), "bisect": False}
    first = replace(whole, options=options.model_copy(update=only))
    seen = showing(weigh_all(first, history))
    differs = seen and seen.having("passes", "other_failure")
    is_said = failing and case.reading.reporter.worked_on and not evidence.having("passes")
    return TorchCheck(first, whole if options.bisect and (differs or is_said) else None)


def chosen_evidence(case: Case, history: History) -> Evidence | None:
    weighed = weigh_all(case, history)
    return showing(weighed) or next(iter(weighed), None)


def latest_run(case: Case, lead: Case, history: History) -> SideRun | None:
    """The latest release of the library in question, where the search did not run it."""
    evidence, check = chosen_evidence(lead, history), cross_check_of(lead, history)
    if not (case.releases and evidence and check and check.candidate == evidence.candidate):
        return None
    if lead.axis != case.axis:
        # It may need a newer torch than the held one.
        name, options = lead.axis.subject, case.options
        latest, newest = latest_release(case, name), TORCH.resolve("stable", list(case.builds))
        if not (latest and newest and latest in evidence.having("cannot_run")):
            return None
        if newest == lead.held[TORCH.subject] or (options.versions and not options.bisect):
            return None
        return side_run(check, history, Probe(check.candidate, newest, others=((name, latest),)))
    ran = [build for build, run in evidence.runs.items() if run.attempt.observation]
    for build in (evidence.having("same_failure") or evidence.having(*JUDGED) or ran)[-1:]:
        run = evidence.runs[build]
        for name in _suspects(lead, run)[:1]:
            latest = latest_release(case, name)
            if latest and latest != run.attempt.libraries[name]:
                probe = with_versions(lead.probe(check.candidate, build), {name: latest})
                return side_run(check, history, probe)
    return None


def _suspects(case: Case, run: JudgedRun) -> list[str]:
    """The libraries that it fails in, innermost first, and then those that the report blames."""
    seen = run.attempt.observation
    frames = seen.uncaught.chain[0].frames if seen and seen.uncaught else ()
    modules = (frame.file.partition("/site-packages/")[2].partition("/")[0] for frame in frames)
    allowed = allowed_distributions(case.extra_packages)
    names = [*(allowed.get(one.removesuffix(".py")) for one in modules)][::-1]
    return [
        name
        for name in (*names, *case.reading.reporter.blamed)
        if name and name in run.attempt.libraries and name not in TIED_TO_TORCH
    ]
