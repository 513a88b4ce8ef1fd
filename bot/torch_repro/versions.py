"""The axis of torch's versions as plain functions, for the code that deals with torch alone."""

from collections.abc import Iterable, Sequence

from packaging.version import Version

from torch_repro.axis import TORCH

FIRST_WITH_NUMPY_2 = (2, 3)
TORCH_REPOSITORY = "pytorch/pytorch"


def ordered(versions: Iterable[str]) -> list[str]:
    return TORCH.ordered(versions)


def is_nightly(version: str) -> bool:
    return TORCH.build(version).is_nightly


def line_of(version: str) -> tuple[int, ...]:
    return Version(version).release[:2]


def numpy_for(version: str) -> str:
    """The requirement for a NumPy that this torch can load."""
    return "numpy<2" if line_of(version) < FIRST_WITH_NUMPY_2 else "numpy"


def line_heads(versions: Iterable[str]) -> list[str]:
    return TORCH.line_heads(versions)


def resolve_name(name: str, versions: Sequence[str]) -> str | None:
    return TORCH.resolve(name, versions)


def newest_of(versions: Sequence[str]) -> list[str]:
    return TORCH.newest(versions)
