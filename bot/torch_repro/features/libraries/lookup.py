"""Finds out what a case needs to know of its libraries: releases, checkouts and models."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from itertools import filterfalse
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from torch_repro.builds.git import Git
from torch_repro.builds.hub_models import find_model, within_limit
from torch_repro.builds.libraries import list_releases, released_sources
from torch_repro.builds.library_source import tags_of, uncommitted_changes
from torch_repro.builds.listing import UnreachableError
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.features.libraries.subject import LibrarySubject, UnusedLibrary
from torch_repro.model.axis import TORCH, VersionAxis, as_version, line_of
from torch_repro.model.case import Case, Libraries
from torch_repro.model.config import Config
from torch_repro.model.finding import BRANCH, Obstacle
from torch_repro.model.library import (
    BEHIND,
    CHECKOUT,
    OFF_MAIN,
    TIED_TO_TORCH,
    HubModel,
    LibrarySource,
    Releases,
    checkout_version,
    is_outside_search,
)
from torch_repro.model.options import Options
from torch_repro.model.reading import Reading, Repro
from torch_repro.reading.repair.exports import import_lines
from torch_repro.reading.scripts.packages import allowed_packages, import_names, requirements_of
from torch_repro.search.dependencies import preferred_versions, searched_releases
from torch_repro.search.inquiry import Inquiry, Subject
from torch_repro.source.model_names import named_models
from torch_repro.util.errors import BadInputError, ObstacleError, ReproError
from torch_repro.util.progress import Progress

# Each costs requests to the Hub, and a script that names more is no small reproducer.
MOST_MODELS = 5

MAIN_NAMES = ("main", "master", "develop", "trunk")


class LibraryLookup:
    """It asks the index, git and the Hub once for all reports of a command."""

    def __init__(self, config: Config, options: Options, progress: Progress, tools: Tools) -> None:
        self._config, self._options, self._progress, self._tools = config, options, progress, tools
        self._allowed = allowed_packages(config, options.package)
        self._subject = (
            None if options.package in (TORCH.subject, *TIED_TO_TORCH) else options.package
        )
        self._releases, self._model = cache(self._list), cache(find_model)
        self._sources = lru_cache(maxsize=4)(self._download)

    def config_for(self, reading: Reading) -> Config:
        """An import that is not allowed may be the library's own, as `pyro` is of pyro-ppl."""
        name, config = self._subject, self._config
        obstacles = filter(None, (one.obstacle for one in reading.candidates))
        lacking = tuple(sorted({one.subject for one in obstacles if one.kind == "package"}))
        if name and lacking and not import_names(name, config.packages):
            latest = searched_releases(self._releases(name))[-1:]
            files = self._sources(name, latest[0], lacking) if latest else {}
            modules = {path.partition("/")[0].removesuffix(".py"): name for path in files}
            self._config = config.model_copy(update={"packages": modules | config.packages})
            self._allowed = allowed_packages(self._config, name)
        return self._config

    def exports(self, reading: Reading) -> dict[str, str]:
        """The import lines for those of the scripts' undefined names that the library offers."""
        name = self._subject
        if name is None or not reading.unknown_names:
            return {}
        listed = searched_releases(self._releases(name))
        # Names come and go, so the reporter's own release is the one to ask.
        reported = as_version(reading.reporter.packages.get(name))
        own = [one for one in listed if reported and line_of(one) <= reported.release[:2]]
        modules = import_names(name, self._allowed)
        files = self._sources(name, (own or listed)[-1], modules) if listed else {}
        return import_lines(reading.unknown_names, files)

    def with_obstacles(self, reading: Reading) -> Reading:
        """Marks the scripts whose library or models cannot be had."""
        if reading.candidates and (name := self._subject) and not self.newest:
            cause = f"the index lists no release of {name}"
            cause += " with a wheel" if self._releases(name) else ""
            unknown = Obstacle(kind="library", subject=cause)
            repros = (one.but(obstacle=unknown) for one in reading.candidates)
        else:
            repros = (
                one.but(obstacle=one.obstacle or self._obstacle(one)) for one in reading.candidates
            )
        return reading.but(candidates=tuple(repros))

    def inquiry(self, case: Case) -> Inquiry:
        """Searches the library if the likeliest script imports it, and otherwise torch."""
        repros = {at: one for at, one in enumerate(case.reading.candidates) if not one.obstacle}
        names = sorted({name for repro in repros.values() for name in repro.packages})
        options, name = case.options, self._subject
        is_searched = name and repros and name in repros[min(repros)].packages
        libraries = Libraries(
            self._allowed,
            releases={one: self._releases(one) for one in names},
            sources=self._checkouts if is_searched else {},
            models={at: self._models(repro) for at, repro in repros.items()},
        )
        subject = Subject()
        if name and is_searched:
            self._check_names(name, filter(None, (options.good, options.bad)))
            subject = LibrarySubject(name, options.good, options.bad)
            options = options.but(good=None, bad=None)
        elif options.package not in (None, TORCH.subject):
            subject = UnusedLibrary(str(options.package))
        case = replace(case, options=options, libraries=libraries)
        libraries = replace(libraries, preferred=preferred_versions(case))
        return Inquiry(replace(case, libraries=libraries), subject)

    def untested(self, inquiry: Inquiry, of_torch: tuple[str, ...]) -> tuple[str, ...]:
        if not isinstance(inquiry.subject, LibrarySubject):
            return of_torch
        head = next(iter(self._checkouts), None)
        why = self._history[1] if head is None else "it is not checked out" * (OFF_MAIN in head)
        return (f"the main branch of {self._subject}: {why}",) if why else ()

    def _check_names(self, library: str, names: Iterable[str]) -> None:
        axis = VersionAxis(library)
        listed = [*self._releases(library), *filterfalse(is_outside_search, self._checkouts)]
        for name in names:
            if listed and not axis.resolve(name, listed):
                heads = ", ".join(axis.line_heads(listed)[-8:])
                raise BadInputError(
                    f"the index lists no {library} {name}. Its last lines end in: {heads}"
                )

    @cached_property
    def newest(self) -> list[str]:
        """Names the subject's latest release and checkouts, as "name version"."""
        if self._subject is None:
            return []
        latest = searched_releases(self._releases(self._subject))[-1:]
        return [f"{self._subject} {version}" for version in (*latest, *self._checkouts)]

    def _list(self, name: str) -> Releases:
        try:
            with self._progress.task(f"listing the releases of {name}"):
                releases = list_releases(self._config.indexes.pypi, name, self._tools.cancellation)
        except UnreachableError as error:
            if name == self._subject:
                advice = "Check the network, or name a mirror under `indexes.pypi` in the config."
                raise ReproError(f"PyPI cannot be reached for {name}", advice) from error
            return {}
        bounds = Requirement(requirements_of(self._allowed).get(name, name)).specifier
        return {one: releases[one] for one in releases if bounds.contains(one, prereleases=True)}

    def _download(self, name: str, version: str, modules: tuple[str, ...]) -> dict[str, str]:
        index = self._config.indexes.pypi
        try:
            with self._progress.task(f"reading the names of {name} {version}"):
                return released_sources(index, name, version, modules, self._tools.cancellation)
        except UnreachableError as error:
            self._progress.say(f"the names of {name} are not known: the index {error.reason}")
            return {}

    @cached_property
    def _history(self) -> tuple[Path | None, str]:
        """Returns the repository, or why there is none."""
        given = self._config.commits.history
        if given is None:
            return None, "no repository was given"
        return (Path(given), "") if Path(given).is_dir() else (None, "it needs a local repository")

    @cached_property
    def _checkouts(self) -> dict[str, LibrarySource]:
        name, folder = self._subject, self._history[0]
        if not (name and folder):
            return {}
        modules = import_names(name, self._allowed)
        try:
            git = Git(folder, self._tools.cancellation)
            found = checkouts_of(git, name, modules, self._releases(name))
            return found | _earlier_commit(
                git, found, self._options.failed_on or "", self._releases(name)
            )
        except ToolError as error:
            raise BadInputError(f"--history: cannot read {folder}: {error}") from error

    def _obstacle(self, repro: Repro) -> Obstacle | None:
        try:
            self._models(repro)
        except ObstacleError as error:
            return Obstacle(kind=error.kind, subject=error.subject)
        return None

    def _models(self, repro: Repro) -> tuple[HubModel, ...]:
        settings = self._config.models
        if not self._options.fetch_models:
            return ()
        named = named_models([repro.script, *repro.files.values()])
        if len(named) > MOST_MODELS:
            raise ObstacleError("model", f"the script names more than {MOST_MODELS} models")
        models = [self._model(one.name, one.revision, one.weights, settings) for one in named]
        return within_limit(models, settings)


def checkouts_of(
    git: Git, name: str, modules: tuple[str, ...], releases: Releases
) -> dict[str, LibrarySource]:
    """Returns by version the commit at HEAD, and the working tree if it differs."""
    commit = git("rev-parse", "--verify", "HEAD^{commit}").strip()
    branch, main, time = (
        _try_git(git, "branch", "--show-current"),
        _default_branch(git),
        _time(git, commit),
    )
    listed = searched_releases(releases)
    earlier = [one for one in listed if (releases[one].date or time.date()) <= time.date()]
    latest = next(reversed(listed), None)
    is_on_main = bool(main) and main.rpartition("/")[2] == branch
    is_on_main |= not branch and bool(main) and _contains(git, main, commit)
    follows = latest is None or _is_after_release(
        git, commit, main, tags_of(name, latest), latest in earlier
    )
    marks = OFF_MAIN * (not is_on_main) + BEHIND * (not follows)
    base = latest if follows else next(reversed(earlier), next(iter(listed), None))
    head = LibrarySource(name, modules, git.folder, commit, base)
    head = replace(head, branch=branch if re.match(BRANCH, branch) and not is_on_main else None)
    found = {checkout_version(base, time, commit, marks): head}
    if changes := uncommitted_changes(head, git):
        version = checkout_version(latest, time, commit, f".dirty.h{changes[:8]}")
        found[version] = replace(head, changes=changes)
    return found


def _earlier_commit(
    git: Git, found: dict[str, LibrarySource], version: str, releases: Releases
) -> dict[str, LibrarySource]:
    """The checkout of an earlier run, if the branch has moved on from it."""
    head, named = next(iter(found.values())), CHECKOUT.search(version)
    commit = (
        _commit(git, named[1])
        if named and as_version(version) and not is_outside_search(version)
        else ""
    )
    if commit in ("", head.commit) or not _contains(git, head.commit, commit):
        return {}
    older = (
        one for one in reversed(searched_releases(releases)) if Version(one) < Version(version)
    )
    return {version: replace(head, commit=commit, release=next(older, head.release))}


def _is_after_release(git: Git, commit: str, main: str, tags: list[str], is_later: bool) -> bool:
    """Tells whether the commit has all that the main branch had when the release was made."""
    tag = next(filter(None, (_commit(git, one) for one in tags)), None)
    if tag is None:
        # Only its date can place it then, and an old branch can have a new commit.
        return is_later and bool(main) and _contains(git, commit, main)
    if _contains(git, commit, tag):
        return True
    if not main or _contains(git, main, tag):
        return False
    # The release was made on a branch of its own, which no commit of main descends from.
    cut, fork = (_try_git(git, "merge-base", main, one) for one in (tag, commit))
    return bool(cut and fork) and _contains(git, fork, cut) and _time(git, fork) >= _time(git, tag)


def _default_branch(git: Git) -> str:
    """Returns the ref of the default branch, or "" if nothing tells which that is."""
    remotes = (f"refs/remotes/{remote}" for remote in ("upstream", "origin"))
    stated = [
        _try_git(git, "symbolic-ref", f"{remote}/HEAD").split("/", 3)[-1] for remote in remotes
    ]
    branches = git("for-each-ref", "--count=2", "--format=%(refname:strip=2)", "refs/heads").split()
    # A bundle, as the Action hands over, holds the default branch and no other.
    is_bare = git("rev-parse", "--is-bare-repository").strip() == "true"
    only = branches if is_bare and not branches[1:] else []
    refs = (
        f"refs/{place}/{name}"
        for name in filter(None, (*stated, *MAIN_NAMES, *only))
        for place in ("heads", "remotes/upstream", "remotes/origin")
    )
    return next((ref for ref in refs if _commit(git, ref)), "")


def _commit(git: Git, ref: str) -> str:
    return _try_git(git, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")


def _contains(git: Git, later: str, earlier: str) -> bool:
    return not git("rev-list", "-n1", earlier, "--not", later, "--")


def _time(git: Git, commit: str) -> datetime:
    return datetime.fromtimestamp(int(git("log", "-1", "--format=%ct", commit, "--")), UTC)


def _try_git(git: Git, *arguments: str) -> str:
    with suppress(ToolError):
        return git(*arguments).strip()
    return ""
