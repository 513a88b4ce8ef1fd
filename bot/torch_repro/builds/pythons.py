"""Which Python a build runs on. Pure."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from packaging.version import Version

from torch_repro.builds.indexes import TorchWheels
from torch_repro.resources import environment_data
from torch_repro.versions import line_heads, line_of

# The oldest Python that the harness runs on.
OLDEST = Version("3.7")
# Older lines are seldom searched, and would pull the choice towards old Pythons.
COUNTED = (2, 0)


@cache
def _compile_since() -> dict[str, str]:
    return dict(environment_data("python")["compile_since"])


def usable_pythons(build: TorchWheels, *, compiles: bool) -> set[str]:
    return {
        python
        for python in build.pythons
        if Version(python) >= OLDEST
        and not (compiles and line_of(build.version) < line_of(_compile_since().get(python, "0")))
    }


def python_preference(builds: Iterable[TorchWheels], wanted: str | None) -> list[str]:
    """The wanted Python, then those that the most lines share, so that bisections keep to one.

    It does not depend on the script, so that reports share their layers.
    """
    builds = list(builds)
    heads = line_heads(build.version for build in builds)
    releases = [one for one in builds if one.version in heads and line_of(one.version) >= COUNTED]
    shared_by = Counter(
        python for build in releases for python in usable_pythons(build, compiles=True)
    )
    return sorted(
        {python for build in builds for python in build.pythons},
        key=lambda python: (python == wanted, shared_by[python], Version(python)),
        reverse=True,
    )
