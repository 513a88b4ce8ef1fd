"""Finds out what a case needs to know of its libraries: releases, checkouts and models."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import Path

from packaging.requirements import Requirement

from torch_repro.builds.git import Git
from torch_repro.builds.hub_models import find_model, within_limit
from torch_repro.builds.indexes import UnreachableError
from torch_repro.builds.libraries import list_releases
from torch_repro.builds.tools import ToolError, Tools
from torch_repro.features.libraries.checkouts import checkouts_of
from torch_repro.model.axis import TORCH, VersionAxis
from torch_repro.model.case import Case
from torch_repro.model.config import Config
from torch_repro.model.finding import Obstacle
from torch_repro.model.library import (
    OFF_MAIN,
    TIED_TO_TORCH,
    HubModel,
    LibrarySource,
    Releases,
    is_outside_search,
)
from torch_repro.model.options import Options
from torch_repro.model.reading import Reading, Repro
from torch_repro.reading.scripts.packages import import_names, requirements_of
from torch_repro.search.library_builds import preferred_versions, searched_releases
from torch_repro.source.model_names import named_models
from torch_repro.util.errors import BadInputError, ObstacleError, ReproError
from torch_repro.util.progress import Progress

# Each costs requests to the Hub, and a script that names more is no small reproducer.
MOST_MODELS = 5


class Libraries:
    """It asks the index, git and the Hub once for all reports of a command."""

    def __init__(self, config: Config, options: Options, progress: Progress, tools: Tools) -> None:
        self._config, self._options, self._progress, self._tools = config, options, progress, tools
        self._allowed = config.allowed_packages(options.package)
        self._subject = (
            None if options.package in (TORCH.subject, *TIED_TO_TORCH) else options.package
        )
        self._releases, self._model = cache(self._list), cache(find_model)

    @property
    def has_subject(self) -> bool:
        return self._subject is not None

    def with_obstacles(self, reading: Reading) -> Reading:
        """Marks the scripts whose library or models cannot be had."""
        repros = (
            repro.model_copy(update={"obstacle": repro.obstacle or self._obstacle(repro)})
            for repro in reading.candidates
        )
        if reading.candidates and (name := self._subject) and not self.newest:
            cause = f"the index lists no release of {name}" + " with a wheel" * bool(
                self._releases(name)
            )
            unknown = {"obstacle": Obstacle(kind="library", subject=cause)}
            repros = (repro.model_copy(update=unknown) for repro in reading.candidates)
        return reading.model_copy(update={"candidates": tuple(repros)})

    def with_versions(self, case: Case) -> Case:
        repros = [repro for repro in case.reading.candidates if not repro.obstacle]
        names = sorted({name for repro in repros for name in repro.packages})
        subject = self._subject if repros and self._subject in repros[0].packages else None
        case = replace(
            case,
            releases={name: self._releases(name) for name in names},
            subject=subject,
            sources=self._checkouts if subject else {},
            models={repro.script: self._models(repro) for repro in repros},
        )
        return replace(case, preferred=preferred_versions(case))

    def untested(self, case: Case) -> tuple[str, ...]:
        head = next(iter(case.sources), None)
        if head is None:
            return (f"the main branch of {case.subject}: {self._history[1]}",)
        if OFF_MAIN in head:
            return (f"the main branch of {case.subject}: it is not checked out",)
        return ()

    def check_names(self, names: Iterable[str]) -> None:
        assert self._subject
        axis, listed = (
            VersionAxis(self._subject),
            [*self._releases(self._subject), *filterfalse(is_outside_search, self._checkouts)],
        )
        for name in names:
            if listed and not axis.resolve(name, listed):
                heads = ", ".join(axis.line_heads(listed)[-8:])
                raise BadInputError(
                    f"the index lists no {self._subject} {name}. Its last lines end in: {heads}"
                )

    @cached_property
    def newest(self) -> list[str]:
        """The subject's latest release and checkouts, as "name version"."""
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

    @cached_property
    def _history(self) -> tuple[Path | None, str]:
        """The repository, or why there is none."""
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
            return checkouts_of(git, name, modules, self._releases(name))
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
