"""The libraries' part of an attempt: when they are resolved, and what is recorded of them."""

from collections.abc import Mapping
from datetime import date

from torch_repro.axis import CommitAxis
from torch_repro.claim import Claim
from torch_repro.inquiry.judge import failures
from torch_repro.inquiry.model import Attempt, Case, Probe
from torch_repro.library import TIED_TO_TORCH, Release
from torch_repro.reading.scripts.packages import recorded_distributions

LACKING = ("ImportError", "ModuleNotFoundError", "AttributeError")


def day_of(case: Case, packages: Mapping[str, str | None]) -> date | None:
    """The first day by which the report was written and all of these versions were out."""
    wanted = [(name, version) for name, version in packages.items() if version]
    days = [case.releases.get(name, {}).get(version, Release()).date for name, version in wanted]
    if case.releases and any(
        name not in TIED_TO_TORCH and not day for (name, _), day in zip(wanted, days, strict=True)
    ):
        return None
    return max(filter(None, (case.created, *days)), default=None)


def does_not_fit(attempt: Attempt, claim: Claim) -> bool:
    """Whether it failed as a library does that was made for another torch."""
    thrown = attempt.observation and attempt.observation.uncaught
    if not thrown or failures.compare(claim.errors, failures.from_thrown(thrown, "")):
        return False
    frames = [frame for link in thrown.chain for frame in link.frames if "/extras/" in frame.file]
    lacks_a_name = any(link.kind in LACKING for link in thrown.chain)
    return lacks_a_name or any(frame.name == "<module>" for frame in frames)


def with_libraries(case: Case, probe: Probe, attempt: Attempt) -> Attempt:
    """Of all that was installed, it keeps what the script imports."""
    imported = recorded_distributions(case.reading.candidates[probe.candidate])
    libraries = {
        name: version
        for name, version in attempt.libraries.items()
        if name in imported or name in attempt.added_packages
    }
    for name, build in probe.others:
        if build in case.sources or name != CommitAxis.subject:
            libraries[case.sources[build].name if build in case.sources else name] = build
    return attempt.model_copy(update={"libraries": dict(sorted(libraries.items()))})
