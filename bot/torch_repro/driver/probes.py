"""What a probe needs installed, and how its attempt is made."""

from torch_repro.builds.installer import BuildRequest
from torch_repro.driver.executor import Executor
from torch_repro.driver.provisioner import Needs, Provisioner
from torch_repro.errors import ObstacleError
from torch_repro.inquiry.model import Attempt, Case, Probe
from torch_repro.inquiry.specs import spec_for
from torch_repro.options import NEWEST_PYTHON
from torch_repro.reading.scripts.packages import allowed_distributions
from torch_repro.repro import Repro


def needs_of(case: Case, repro: Repro, python: str | None = None) -> Needs:
    reporter, fixed = case.reading.reporter, python or case.options.python
    packages = {name: reporter.packages.get(name) for name in repro.packages}
    # A missing package may be the very thing that is reported.
    quoted = " ".join(error.message for claim in case.reading.claims for error in claim.errors)
    allowed = allowed_distributions(case.extra_packages).items()
    on_demand = {module: name for module, name in allowed if f"'{module}'" not in quoted}
    python = fixed or reporter.python
    return Needs(repro.compiles, packages, python, bool(fixed), case.created, on_demand)


def wanted_for(case: Case, provisioner: Provisioner, probe: Probe) -> BuildRequest | None:
    """None where the probe has an obstacle, which its attempt will name."""
    needs = needs_of(case, case.reading.candidates[probe.candidate], probe.python)
    try:
        return provisioner.wanted(probe.version, needs)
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


def make_attempt(case: Case, executor: Executor, probe: Probe) -> Attempt:
    repro = case.reading.candidates[probe.candidate]
    claim = case.reading.claims[repro.bug]
    needs, spec = needs_of(case, repro, probe.python), spec_for(repro, claim, probe)
    return executor.attempt(probe.version, needs, spec, probe.repeat)


def is_timed(case: Case, probe: Probe) -> bool:
    repro = case.reading.candidates[probe.candidate]
    return spec_for(repro, case.reading.claims[repro.bug], probe).is_timed


def describe(probe: Probe) -> str:
    return "".join((
        f"script {probe.candidate + 1} on {probe.version}",
        " with the newest Python" if probe.python == NEWEST_PYTHON else "",
        f" with Python {probe.python}" if probe.python not in (None, NEWEST_PYTHON) else "",
        " with compilation off" if probe.mode == "eager" else "",
        f" against {probe.against}" if probe.against else "",
        f" (attempt {probe.repeat + 1})" if probe.repeat else "",
    ))  # fmt: skip
