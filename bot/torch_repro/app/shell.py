"""Opens a shell in the sandbox, with one build and a report's script in place."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from torch_repro.app.context import Context
from torch_repro.model.attempt import Spec
from torch_repro.model.reading import SCRIPT_NAME, Repro
from torch_repro.model.report import Report
from torch_repro.runner.probes import needs_for
from torch_repro.sandbox.live import Shell, Terminal
from torch_repro.search.first_builds import home_builds
from torch_repro.util.errors import BadInputError


@contextmanager
def open_shell(report: Report, context: Context) -> Iterator[Callable[[Terminal | None], Shell]]:
    """Yields what starts a shell on the build that the options name, or on the reporter's."""
    prepared = context.open(report, even_if_nothing_runs=True)
    inquiry, provisioner = prepared.inquiry, prepared.provisioner
    case = inquiry.subject.searched(inquiry.case, {})
    assert provisioner
    builds = home_builds(case)
    if not builds:
        raise BadInputError(f"that build is not listed: {'; '.join(prepared.untested)}")
    repro = next(
        iter(case.reading.candidates), Repro(script="import torch\n", env=case.options.env)
    )
    case = replace(case, reading=case.reading.but(candidates=(repro,)))
    probe = case.probe(0, builds[0])
    wanted = provisioner.wanted(probe.version, needs_for(case, probe))
    spec = Spec(script=repro.script, files=repro.files, env=repro.env)
    with provisioner.open(wanted) as (sandbox, _):
        launcher = "python"
        if repro.processes:
            launcher += f" -m torch.distributed.run --nproc-per-node {repro.processes}"
        context.progress.say(
            f"torch {probe.version} on Python {wanted.python}. Run the script with: "
            f"{launcher} {SCRIPT_NAME}. Nothing that you write here is kept."
        )
        yield partial(sandbox.shell, spec)
