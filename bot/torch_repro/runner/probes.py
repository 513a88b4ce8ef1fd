"""What a probe needs installed, and how its attempt is made."""

import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import date

from torch_repro.builds.installer import BuildRequest
from torch_repro.checks import failures
from torch_repro.checks.specs import spec_for
from torch_repro.model.attempt import Attempt, Spec
from torch_repro.model.axis import CommitAxis, as_version
from torch_repro.model.case import Case, Probe
from torch_repro.model.claim import Claim
from torch_repro.model.finding import Obstacle
from torch_repro.model.library import TIED_TO_TORCH, Additions, Release, build_words
from torch_repro.model.options import NEWEST_PYTHON
from torch_repro.model.reading import Repro
from torch_repro.reading.scripts.packages import (
    allowed_distributions,
    recorded_distributions,
    requirements_of,
)
from torch_repro.runner.executor import Executor
from torch_repro.runner.provisioner import Needs, Provisioner
from torch_repro.util.errors import ObstacleError

MODES = {
    "eager": " with compilation off",
    "float64": " against float64",
    "filled": " with its memory filled",
    "bare": " with little of the bot loaded",
    "stressed": " with the garbage collector off",
}
MAY_USE_ALL_GPUS = re.compile(
    r"device_count|DataParallel|spawn|rank|device_map|devices=|VISIBLE_DEVICES|cuda:(?!0)|cuda\(\w"
)
CUDA_CODE = re.compile(r"__global__|cuda_sources|with_cuda|\.cu\b|aoti_|aot_compile|cpp_wrapper")
LACKING = ("ImportError", "ModuleNotFoundError", "AttributeError")


def needs_of(case: Case, repro: Repro, python: str | None = None) -> Needs:
    reporter, fixed = case.reading.reporter, python or case.options.python
    packages = {
        name: case.libraries.preferred.get(name, _if_version(reporter.packages.get(name)))
        for name in repro.packages
    }
    # A missing package may be the very thing that is reported.
    quoted = " ".join(error.message for claim in case.reading.claims for error in claim.errors)
    allowed = allowed_distributions(case.libraries.allowed).items()
    on_demand = {module: name for module, name in allowed if f"'{module}'" not in quoted}
    python = fixed or reporter.python
    requirements = requirements_of(case.libraries.allowed).values()
    additions = Additions(requirements=(*requirements,))
    if project := case.libraries.project:
        additions = Additions(dependencies=project.shared, project=project)
        packages |= dict.fromkeys(project.packages)
        # A folder of scripts may declare nothing, unlike a suite or a whole environment.
        on_demand = {} if repro.test or project.packages else on_demand
    day = day_of(case, packages)
    needs = Needs(repro.traits.compiles, packages, python, bool(fixed), day, on_demand, additions)
    source = "\n".join((repro.script, *repro.files, *repro.files.values()))
    wants_all = repro.test or repro.processes or MAY_USE_ALL_GPUS.search(source)
    return replace(
        needs,
        most_gpus=None if wants_all else repro.devices.gpus,
        nvcc=bool(CUDA_CODE.search(source)),
    )


def _if_version(written: str | None) -> str | None:
    """It goes to the resolver, where any other text could name another package."""
    version = as_version(written)
    return str(version) if version else None


def needs_for(case: Case, probe: Probe) -> Needs:
    """With the libraries that the probe names."""
    needs = needs_of(case, case.reading.candidates[probe.candidate], probe.python)
    packages, exact, source = dict(needs.packages), [], None
    for name, build in probe.others:
        if build in case.libraries.sources:
            source = case.libraries.sources[build]
            packages[source.name] = source.release
            exact.append(source.name)
        elif name != CommitAxis.subject:
            packages[name] = build
            exact.append(name)
    models = case.libraries.models.get(probe.candidate, ())
    additions = replace(
        needs.additions,
        exact=(*exact,),
        source=source,
        released=None
        if source
        else min(filter(None, _release_days(case, packages).values()), default=None),
        models=models,
        dependencies=probe.dependencies or needs.additions.dependencies,
    )
    # A checkout may depend on anything that is out today.
    day = None if source else day_of(case, packages)
    return replace(needs, packages=packages, additions=additions, report_date=day)


def wanted_for(case: Case, provisioner: Provisioner, probe: Probe) -> BuildRequest | None:
    """None where the probe has an obstacle, which its attempt will name."""
    try:
        return provisioner.wanted(probe.version, needs_for(case, probe))
    except ObstacleError:
        return None


def stored_builds(case: Case, provisioner: Provisioner) -> frozenset[str]:
    """Those that the likeliest script can run on without an install."""
    names = " ".join(layer.name for layer in provisioner.store.layers())
    # Asking for any other build could download an interpreter.
    named = (version for version in case.builds if f"torch-{version}-" in names)
    return frozenset(
        version
        for version in named
        if (wanted := wanted_for(case, provisioner, Probe(0, version)))
        and provisioner.is_stored(wanted)
    )


def make_attempt(executor: Executor, case: Case, probe: Probe, spec: Spec | None = None) -> Attempt:
    repro = case.reading.candidates[probe.candidate]
    claim = case.reading.claims[repro.bug]
    needs, spec = needs_for(case, probe), spec or spec_of(case, probe)
    for name, version in probe.others:
        if not case.libraries.releases.get(name, {}).get(version, Release()).has_wheel:
            obstacle = Obstacle(kind="library", subject=f"{name} {version} has no wheel")
            return with_libraries(case, probe, Attempt(obstacle=obstacle))
    attempt = executor.attempt(probe.version, needs, spec, probe.repeat)
    guessed = {
        name: None
        for name in case.libraries.preferred.keys() & needs.packages.keys()
        if name not in (*case.reading.reporter.packages, *needs.additions.exact)
    }
    if guessed and does_not_fit(attempt, claim):
        # The versions of this build's own day may work. The runs then show that they moved.
        needs = replace(needs, packages={**needs.packages, **guessed})
        again = executor.attempt(probe.version, needs, spec, probe.repeat)
        attempt = again if again.observation else attempt
    return with_libraries(case, probe, attempt)


def spec_of(case: Case, probe: Probe) -> Spec:
    repro = case.reading.candidates[probe.candidate]
    return spec_for(repro, case.reading.claims[repro.bug], probe)


def describe(probe: Probe) -> str:
    return "".join((
        f"script {probe.candidate + 1} on {probe.version}",
        "".join(f" and {build_words(*other)}" for other in probe.others),
        " with the newest Python" if probe.python == NEWEST_PYTHON else "",
        f" with Python {probe.python}" if probe.python not in (None, NEWEST_PYTHON) else "",
        MODES.get(probe.mode, ""),
        " with other dependencies" if probe.dependencies else "",
        f" against {probe.against}" if probe.against else "",
        f" (attempt {probe.repeat + 1})" if probe.repeat else "",
    ))  # fmt: skip


def day_of(case: Case, packages: Mapping[str, str | None]) -> date | None:
    """The first day by which the report was written and all of these versions were out."""
    days = _release_days(case, packages)
    if case.libraries.releases and not all(
        day or name in TIED_TO_TORCH for name, day in days.items()
    ):
        return None
    return max(filter(None, (case.created, *days.values())), default=None)


def _release_days(case: Case, packages: Mapping[str, str | None]) -> dict[str, date | None]:
    releases, wanted = case.libraries.releases, packages.items()
    return {name: releases.get(name, {}).get(one, Release()).date for name, one in wanted if one}


def does_not_fit(attempt: Attempt, claim: Claim) -> bool:
    """Whether it failed as a library does that was made for another torch."""
    thrown = attempt.observation and attempt.observation.uncaught
    if not thrown or failures.is_quoted(failures.from_thrown(thrown, ""), claim.errors):
        return False
    frames = [frame for link in thrown.chain for frame in link.frames if "/extras/" in frame.file]
    lacks_a_name = any(link.kind in LACKING for link in thrown.chain)
    return lacks_a_name or any(frame.name == "<module>" for frame in frames)


def with_libraries(case: Case, probe: Probe, attempt: Attempt) -> Attempt:
    """Tells what the script imports from all else that was installed."""
    installed = {name: one for name, one in sorted(attempt.libraries.items()) if name != "torch"}
    imported = recorded_distributions(case.reading.candidates[probe.candidate])
    libraries = {
        name: version
        for name, version in attempt.libraries.items()
        if name in imported or name in attempt.added_packages
    }
    for name, build in probe.others:
        if build in case.libraries.sources or name != CommitAxis.subject:
            libraries[
                case.libraries.sources[build].name if build in case.libraries.sources else name
            ] = build
    return attempt.but(libraries=dict(sorted(libraries.items())), installed=installed)
