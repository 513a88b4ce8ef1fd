"""Which versions of its libraries a script runs with, and the search along one library's."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from packaging.version import InvalidVersion, Version

from torch_repro.model.axis import TORCH, VersionAxis
from torch_repro.model.case import Case
from torch_repro.model.library import TIED_TO_TORCH, LibraryAxis, Releases, is_outside_search
from torch_repro.search import first_builds

# Further back than this, a release seldom runs on the reporter's torch, and each try is an install.
LINES_BACK = 24
# A library that supports a new torch can follow it by a few days.
MARGIN = timedelta(days=7)


def searched_releases(releases: Releases) -> list[str]:
    return [version for version, release in releases.items() if release.is_searched]


def latest_release(case: Case, name: str) -> str | None:
    return next(reversed(searched_releases(case.releases.get(name, {}))), None)


def as_version(written: str | None) -> Version | None:
    with suppress(InvalidVersion):
        return Version(written or "")
    return None


def reported_release(case: Case, name: str) -> str | None:
    """The listed release that the report names. A release line means its newest patch."""
    reported, releases = as_version(case.reading.reporter.packages.get(name)), case.releases
    if reported is None:
        return None
    listed = releases.get(name, {})
    is_line = len(reported.release) == 2 and reported.public == reported.base_version
    head = is_line and VersionAxis(name).resolve(str(reported), searched_releases(listed))
    return head or next((one for one in listed if Version(one) == reported), None)


def preferred_versions(case: Case) -> dict[str, str]:
    """One for each library, to be kept on every torch: the reporter's, or the likeliest."""
    home = first_builds.home_builds(torch_case(case))
    day = case.builds[home[0]] if home else None
    found = {}
    for name, releases in case.releases.items():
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


def torch_case(case: Case) -> Case:
    """Where a library is searched, `good` and `bad` are its versions and not torch's."""
    if case.subject is None:
        return case
    return replace(case, options=case.options.model_copy(update={"good": None, "bad": None}))


def held_torch(case: Case) -> str | None:
    home = first_builds.home_builds(torch_case(case))
    named = (TORCH.resolve(name, list(case.builds)) for name in case.options.versions)
    # A build from source is nearer to the release after it.
    own = home[-1:] if first_builds.reported_version(case) else home[:1]
    return next(filter(None, (*named, *own, *reversed(list(case.builds)))), None)


def searched_case(case: Case) -> Case:
    """The case on the axis that the verdict is about."""
    name, torch = case.subject, case.subject and not case.held and held_torch(case)
    if not (name and torch):
        return case
    options, reporter, releases = case.options, case.reading.reporter, case.releases[name]
    checkouts = tuple(one for one in case.sources if not is_outside_search(one))
    axis, listed = LibraryAxis(name, checkouts), searched_releases(releases)
    good = options.good or (reporter.worked_with.get(name) if options.bisect else None)
    good = good and axis.resolve(good, list(releases))
    named = [
        reported_release(case, name),
        good,
        options.bad and axis.resolve(options.bad, [*releases]),
    ]
    own = [axis.build(one) for one in (*named, case.preferred.get(name)) if one]
    older = [one for one in axis.line_heads(listed) if own and axis.build(one) < min(own)]
    beyond = older[:-LINES_BACK]
    listed = [one for one in listed if not beyond or axis.build(one) > axis.build(beyond[-1])]
    builds = axis.ordered(filter(None, (*listed, *named, *checkouts)))
    searched = replace(
        case,
        axis=axis,
        held={TORCH.subject: torch},
        builds={one: releases[one].date if one in releases else None for one in builds},
        options=options.model_copy(update={"versions": (), "good": good}),
        home=(),
        stored=frozenset(),
    )
    if is_about_main(case, name) and not options.bad:
        return replace(
            searched, home=tuple(axis.ordered([*first_builds.home_builds(searched), *checkouts]))
        )
    return searched


def is_about_main(case: Case, name: str) -> bool:
    written = case.reading.reporter.packages.get(name)
    reported = as_version(written)
    return bool(written) and (reported is None or reported.is_devrelease)
