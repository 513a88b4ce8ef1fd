"""The builds that an inquiry starts with."""

import re
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from torch_repro.model.axis import TORCH, line_of
from torch_repro.model.case import Case, Hints

# With 17 lines this leaves gaps of three, and most bugs live longer than that.
SPREAD = 4


def named_builds(case: Case) -> list[str]:
    options = case.options
    return _resolve(case, [*options.versions, *filter(None, (options.good, options.bad))])


def in_range(case: Case) -> list[str]:
    """The builds that may be searched. Naming an older one lowers the floor."""
    if case.axis != TORCH:
        return list(case.builds)
    floor = min(map(line_of, [case.floor, *named_builds(case)]))
    return [version for version in case.builds if line_of(version) >= floor]


def newest_builds(case: Case) -> list[str]:
    return case.axis.newest(list(case.builds))


def first_builds(case: Case) -> list[str]:
    others = [] if case.options.versions else newest_builds(case)
    # It may be the only one that fails, as where a nightly had the bug.
    others += [build for build in case.builds if build == case.options.failed_on]
    return case.axis.ordered([*home_builds(case), *named_builds(case), *others])


def said_to_work(case: Case) -> list[str]:
    """The build on which the reporter says that it worked, to run before bisecting."""
    written = case.reading.reporter.worked_on if case.axis == TORCH else None
    name = re.match(r"\d+\.\d+(?:\.\d+)?", written or "")
    return [build for build in _resolve(case, [name[0]] if name else []) if build in in_range(case)]


def home_builds(case: Case) -> list[str]:
    """Where the report says that the failure shows."""
    if case.hints.home:
        return list(case.hints.home)
    if case.options.bad or case.options.versions:
        return _resolve(case, [case.options.bad] if case.options.bad else [*case.options.versions])
    builds = in_range(case)
    releases = [version for version in builds if not case.axis.build(version).is_nightly]
    reported = reported_version(case)
    if reported is None:
        dated = [(day, version) for version in releases if (day := case.builds[version])]
        if case.created is None or not dated:
            return releases[-1:] or builds[-1:]
        # It was written on the release of its day, or on the way to the next line.
        current = [version for day, version in dated if day <= case.created][-1:]
        later = [version for version in releases if not current or _after(version, current[0])]
        return current + later[:1]
    if not reported.is_prerelease or reported.public in builds:
        exact = case.axis.resolve(reported.public, builds)
        if exact:
            return [exact]
    before = [version for version in releases if Version(version) < reported]
    return before[-1:] + releases[len(before) :][:1]


def spread_builds(case: Case) -> list[str]:
    heads = case.axis.line_heads(in_range(case))[:-1]
    return case.axis.ordered(
        heads[(2 * step + 1) * len(heads) // (2 * SPREAD)] for step in range(SPREAD) if heads
    )


def reported_version(case: Case) -> Version | None:
    reporter = case.reading.reporter
    written = reporter.torch if case.axis == TORCH else reporter.packages.get(case.axis.subject)
    try:
        return Version((written or "").partition("+")[0])
    except InvalidVersion:
        return None


def below_floor(case: Case) -> bool:
    reported = reported_version(case)
    oldest = in_range(case)[:1]
    return bool(reported and oldest and reported.release[:2] < line_of(oldest[0]))


def _after(version: str, other: str) -> bool:
    return line_of(version) > line_of(other)


def _resolve(case: Case, names: list[str]) -> list[str]:
    return case.axis.ordered(
        filter(None, (case.axis.resolve(name, list(case.builds)) for name in names))
    )


def own_builds(case: Case) -> list[str]:
    """The reporter's build, or the releases round it. Empty where the report does not tell."""
    if case.options.bad or (case.hints.home and not case.options.versions):
        return home_builds(case)
    plain = replace(case, options=case.options.but(versions=()), hints=Hints())
    is_told = reported_version(case) or (case.created and not case.options.versions)
    return home_builds(plain) if is_told else []


def reporters_builds(case: Case) -> list[str]:
    """Of the builds that `--versions` names, the reporter's own are the ones that they saw."""
    home = home_builds(case)
    return [build for build in home if build in own_builds(case)] or home
