"""Runs the code in a PyTorch bug report across torch builds and bisects the failure.

The names in `__all__` are the public API, and docs/api.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch_repro.api import (
        BadInputError,
        Cancellation,
        CancelledError,
        Config,
        Finding,
        Options,
        Report,
        ReproError,
        SuiteResult,
        extract,
        load_config,
        load_report,
        render,
        reproduce,
        run_command,
        run_tests,
    )

__version__ = "0.2.0"
__all__ = [
    "BadInputError", "Cancellation", "CancelledError", "Config", "Finding", "Options", "Report",
    "ReproError", "SuiteResult", "extract", "load_config", "load_report", "render", "reproduce",
    "run_command", "run_tests",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """The API loads on first use, so that `import torch_repro` and `--help` stay quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_module("torch_repro.util.host").refuse_windows()
    return getattr(import_module("torch_repro.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
