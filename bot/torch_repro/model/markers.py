"""Tells the requirements that are meant for another system from those for the sandbox."""

from packaging.markers import InvalidMarker, Marker, UndefinedComparison, UndefinedEnvironmentName

_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"}
# Which Python runs is decided later, so a marker counts if it holds for any.
_PYTHONS = [f"3.{minor}" for minor in range(7, 20)]


def is_for_another_system(line: str) -> bool:
    """As in `numpy==1.26.4; sys_platform == "darwin"`. False for a line without a marker."""
    written = line.partition(";")[2].partition("#")[0].strip(" \\`,")
    if not any(name in written for name in _LINUX):
        return False
    try:
        marker = Marker(written)
        return not any(
            marker.evaluate({**_LINUX, "python_version": one, "python_full_version": f"{one}.0"})
            for one in _PYTHONS
        )
    except (InvalidMarker, UndefinedComparison, UndefinedEnvironmentName, RecursionError):
        return False
