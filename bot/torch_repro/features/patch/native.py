"""Compiles the C++ that a patch changes, and the same files without it."""

from contextlib import ExitStack
from dataclasses import dataclass

from torch_repro.builds.clones import PYTORCH, open_history
from torch_repro.builds.native_sources import NativeSources, NeedsBuildError, for_this_device
from torch_repro.builds.tools import ToolError
from torch_repro.checks.specs import measure_for
from torch_repro.features.patch.diffs import Diff
from torch_repro.model.axis import TORCH
from torch_repro.runner.overlays import Files
from torch_repro.runner.probes import wanted_for
from torch_repro.runner.provisioner import Provisioner
from torch_repro.runner.swaps import Swaps
from torch_repro.search.known_failure import KnownFailure
from torch_repro.util.errors import ObstacleError


class CompilerError(Exception):
    """The patched code does not compile."""


@dataclass(frozen=True)
class Compiled:
    # For the overlays of the two sides.
    control: Files
    patched: Files
    # Why the script could behave as before although the patch matters.
    doubt: str | None = None


def native_files(diff: Diff, failure: KnownFailure) -> list[str]:
    """Those to try. Raises `NeedsBuildError`."""
    paths, case = diff.compiled_files, failure.case
    if paths and case.axis != TORCH:
        raise NeedsBuildError(f"{paths[0]} is compiled code of a library")
    if paths and measure_for(case.claim) == "time":
        raise NeedsBuildError(
            f"{paths[0]} would be compiled without optimising, which says nothing of speed"
        )
    return for_this_device(paths, on_gpu=case.device == "cuda")


def compiled(
    diff: Diff, failure: KnownFailure, provisioner: Provisioner, build: str, history: str | None
) -> Compiled:
    """Raises `ToolError` if it does not apply, `ObstacleError`, and the two errors above."""
    paths, case = native_files(diff, failure), failure.case
    wanted = wanted_for(case, provisioner, case.probe(failure.evidence.candidate, build))
    if not (paths and wanted):
        return Compiled({}, {})
    names = [*filter(None, [failure.evidence.runs[build].attempt.commit]), f"refs/tags/v{build}"]
    with ExitStack() as held:
        try:
            given = history or PYTORCH, [names], provisioner.store, provisioner.cancellation
            opened = held.enter_context(open_history(*given, provisioner.progress))
            commit = next(filter(None, map(opened.own_commit, names)), None)
            if commit is None:
                raise ToolError(f"no branch or tag holds torch {build}")
            swaps = Swaps(provisioner, wanted, NativeSources(opened, commit), paths)
        except ToolError as error:
            raise ObstacleError("install", f"its C++ needs the git history: {error}") from error
        files = diff.applied_to({path: path for path in paths}, swaps.before.get)
        control, patched = swaps.control(), swaps.changed(files)
    if patched.failure:
        raise CompilerError(patched.failure)
    return Compiled(control.files, patched.files, swaps.why_not_in_force(files, control, patched))
