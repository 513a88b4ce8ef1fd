"""Which versions of its libraries a script runs with, and where those are not the reporter's."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from packaging.version import Version

from torch_repro.model.axis import VersionAxis, as_version
from torch_repro.model.case import Case
from torch_repro.model.finding import Obstacle
from torch_repro.model.library import TIED_TO_TORCH, Releases, build_words
from torch_repro.search import first_builds
from torch_repro.search.evidence import Evidence

# A library that supports a new torch can follow it by a few days.
MARGIN = timedelta(days=7)


def searched_releases(releases: Releases) -> list[str]:
    return [version for version, release in releases.items() if release.is_searched]


def latest_release(case: Case, name: str) -> str | None:
    return next(reversed(searched_releases(case.libraries.releases.get(name, {}))), None)


def reported_release(case: Case, name: str) -> str | None:
    """The listed release that the report names. A release line means its newest patch."""
    reported, releases = (
        as_version(case.reading.reporter.packages.get(name)),
        case.libraries.releases,
    )
    if reported is None:
        return None
    listed = releases.get(name, {})
    is_line = len(reported.release) == 2 and reported.public == reported.base_version
    head = is_line and VersionAxis(name).resolve(str(reported), searched_releases(listed))
    return head or next((one for one in listed if Version(one) == reported), None)


def preferred_versions(case: Case) -> dict[str, str]:
    """One for each library, to be kept on every torch: the reporter's, or the likeliest."""
    home = first_builds.home_builds(case)
    day = case.builds[home[0]] if home else None
    found = {}
    for name, releases in case.libraries.releases.items():
        listed, written = searched_releases(releases), case.reading.reporter.packages.get(name)
        if name in TIED_TO_TORCH or not listed:
            continue
        own, reported = reported_release(case, name), as_version(written)
        if own and releases[own].has_wheel:
            likely = [own]
        elif reported:
            likely = [one for one in listed if Version(one) < reported] or listed[:1]
        else:
            likely = [] if written else _out_by(day and day + MARGIN, listed, releases)
        found[name] = (likely or _out_by(case.created, listed, releases) or listed)[-1]
    return found


def _out_by(day: date | None, listed: Iterable[str], releases: Releases) -> list[str]:
    return [one for one in listed if day and (releases[one].date or day) <= day]


def is_about_main(case: Case, name: str) -> bool:
    written = case.reading.reporter.packages.get(name)
    reported = as_version(written)
    return bool(written) and (reported is None or reported.is_devrelease)


def why_not_run(case: Case, evidence: Evidence) -> str | None:
    """For a search of a library: why the reporter's own version of it did not run."""
    name, runs = case.axis.subject, evidence.runs
    written = case.reading.reporter.packages.get(name)
    if not written or name not in case.repros[evidence.candidate].packages:
        return None
    if (own := reported_release(case, name) or written) in runs:
        obstacle = runs[own].judgement.obstacle
        return obstacle.subject if obstacle and obstacle.kind == "library" else None
    if is_about_main(case, name):
        ran = any(
            runs[one].outcome != "cannot_run" for one in case.libraries.sources if one in runs
        )
        return None if ran else f"the report is about the main branch of {name}"
    return None if own in case.builds else f"{name} {own} is not among the releases that may run"


def unavailable_version(case: Case, evidence: Evidence) -> Obstacle | None:
    reason = why_not_run(case, evidence)
    is_release = not is_about_main(case, case.axis.subject)
    return Obstacle(kind="library", subject=reason) if reason and is_release else None


def replaced_versions(case: Case, evidence: Evidence) -> dict[str, dict[str, str]]:
    """By library: the builds on which another version than the reporter's ran, and which."""
    found = {}
    for name, written in case.reading.reporter.packages.items():
        own = as_version(reported_release(case, name) or written)
        used = {build: run.attempt.libraries.get(name) for build, run in evidence.runs.items()}
        others = {build: one for build, one in used.items() if one and as_version(one) != own}
        is_chosen = name in (*TIED_TO_TORCH, *case.held, case.axis.subject)
        if others and not is_chosen and name in case.repros[evidence.candidate].packages:
            found[name] = others
    return found


def notes_on_versions(case: Case, evidence: Evidence) -> Iterator[str]:
    reason = why_not_run(case, evidence)
    if reason and (evidence.having("same_failure") or not unavailable_version(case, evidence)):
        yield f"The reporter's version was not run: {reason}."
    for name, others in replaced_versions(case, evidence).items():
        builds = ", ".join(build_words(case.axis.subject, build) for build in others)
        yield (
            f"The report's {name} {case.reading.reporter.packages[name]} could not be installed "
            f"with {builds}, so {', '.join(dict.fromkeys(others.values()))} was used."
        )
