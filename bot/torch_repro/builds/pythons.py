"""Which Python a build runs on. Pure."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from packaging.version import Version

from torch_repro.builds.indexes import Build
from torch_repro.resources import environment_data
from torch_repro.versions import is_nightly, line_of

# The oldest Python that the harness runs on.
OLDEST = Version("3.7")


@cache
def _compile_since() -> dict[str, str]:
    return dict(environment_data("python")["compile_since"])


def usable_pythons(build: Build, *, compiles: bool) -> set[str]:
    return {
        python
        for python in build.pythons
        if Version(python) >= OLDEST
        and not (compiles and line_of(build.version) < line_of(_compile_since().get(python, "0")))
    }


def python_preference(builds: Iterable[Build], wanted: str | None) -> list[str]:
    """The wanted Python, then those that the most releases share, so that bisections keep to one.

    It does not depend on the script, so that reports share their layers.
    """
    builds = list(builds)
    releases = [build for build in builds if not is_nightly(build.version)]
    shared_by = Counter(
        python for build in releases for python in usable_pythons(build, compiles=True)
    )
    return sorted(
        {python for build in builds for python in build.pythons},
        key=lambda python: (python == wanted, shared_by[python], Version(python)),
        reverse=True,
    )
