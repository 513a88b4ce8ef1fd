"""The nearest builds on which the script passes, from the runs that were already made."""

from packaging.version import Version

from torch_repro.finding import Finding, Workaround
from torch_repro.versions import is_nightly


def release_workarounds(finding: Finding) -> list[Workaround]:
    """Only beyond a published boundary: a pass elsewhere may be luck, or due to the Python."""
    passing = [run.torch for run in finding.runs if run.outcome == "passes"]
    gone, introduced = finding.gone, finding.introduced
    later = [one for one in passing if gone and Version(one) >= Version(gone.first_without)]
    earlier = [
        one for one in passing if introduced and Version(one) <= Version(introduced.last_good)
    ]
    if upgrade := next((one for one in later if not is_nightly(one)), None):
        return [_use(f"Upgrade to torch {upgrade}", upgrade)]
    releases = [one for one in earlier if not is_nightly(one)]
    return [
        *(_use(f"Go back to torch {version}", version) for version in releases[-1:]),
        *(_use(f"Use the nightly {version}", version) for version in later[-1:]),
    ]


def _use(title: str, version: str) -> Workaround:
    return Workaround(title=title, origin="release", verified=True, torch=version)
