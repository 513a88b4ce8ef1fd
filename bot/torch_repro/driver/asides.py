"""Adds the rows that lie outside the search: the CPU for a CUDA report, and local environments."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from torch_repro.builds.local import LocalBuild
from torch_repro.cancellation import CancelledError
from torch_repro.driver.bench import Bench, prevented_by
from torch_repro.driver.driving import make_attempt, needs_of
from torch_repro.driver.environments import harness_recipe, local_environment
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.workshop import Workshop
from torch_repro.errors import ObstacleError
from torch_repro.finding import Finding, LocalRun, by_version
from torch_repro.inquiry.asides import Aside, aside_of, doubted
from torch_repro.inquiry.concluding import run_facts, run_of
from torch_repro.inquiry.evidence import Standing
from torch_repro.inquiry.model import Attempt, Probe
from torch_repro.inquiry.specs import spec_for
from torch_repro.reading.cpu import move_to_cpu

CUDA_ONLY = {"passes": True, "same_failure": False}
OUT_OF_TIME = "The time budget ran out before the local environment was tried."


def with_cpu_check(inquiry: Inquiry) -> Finding:
    """Runs a script that failed on a GPU once more without one, on the same build."""
    finding, bench = inquiry.finding, inquiry.bench
    on_gpu = bench and inquiry.case.device == "cuda"
    aside = aside_of(inquiry.case, inquiry.history) if on_gpu else None
    if not (bench and aside and aside.failing and aside.repro.uses_cuda):
        return finding
    version, repro, claim = aside.failing, aside.repro, aside.case.reading.claim
    files = {name: move_to_cpu(text) for name, text in repro.files.items()}
    moved = repro.model_copy(update={"script": move_to_cpu(repro.script), "files": files})
    cpu, needs = Bench(replace(bench.workshop, gpus=())), needs_of(aside.case, repro)

    def attempt(probe: Probe) -> Attempt:
        return cpu.attempt(version, needs, spec_for(moved, claim, probe), probe.repeat)

    progress = bench.workshop.installer.progress
    with suppress(CancelledError), progress.task(f"running the script on {version} on the CPU"):
        # The move keeps every line in its place, so the script as written can stand for it.
        standing = _settle(aside, Probe(aside.candidate, version), attempt)
        runs = by_version((run_of("cpu", version, standing), *finding.runs))
        update = {"runs": runs, "cuda_only": CUDA_ONLY.get(standing.outcome)}
        return finding.model_copy(update=update)
    return finding


def with_local_runs(inquiry: Inquiry, builds: Sequence[LocalBuild]) -> Finding:
    finding, bench = inquiry.finding, inquiry.bench
    aside = aside_of(inquiry.case, inquiry.history) if builds else None
    if not (bench and aside):
        return finding
    runs, notes = [], finding.notes
    try:
        for build in builds:
            with bench.workshop.installer.progress.task(f"running the script on {build.path}"):
                runs.append(_local_run(aside, bench, build))
    except CancelledError:
        notes = (*notes, OUT_OF_TIME)
    return finding.model_copy(update={"local_runs": tuple(runs), "notes": notes})


def _local_run(aside: Aside, bench: Bench, build: LocalBuild) -> LocalRun:
    first = Probe(aside.candidate, build.version)
    standing = _settle(aside, first, partial(_attempt_locally, aside, bench.workshop, build))
    if standing.outcome == "passes" and aside.failing and aside.failing_python != build.python:
        # The pass may be due to the Python, and not to the patch.
        control = Probe(aside.candidate, aside.failing, python=build.python)
        if _settle(aside, control, partial(make_attempt, aside.case, bench)).outcome == "passes":
            reason = f"it passes, but so does {aside.failing} on Python {build.python}"
            standing = doubted(standing, reason)
    facts = run_facts(standing)
    return LocalRun(torch=build.version, device=aside.case.device, path=str(build.path), **facts)


def _attempt_locally(aside: Aside, workshop: Workshop, build: LocalBuild, probe: Probe) -> Attempt:
    """Never remembered: the next patch changes the build under the same name."""
    store, gpus = workshop.installer.store, tuple(gpu.uuid for gpu in workshop.gpus)
    spec = spec_for(aside.repro, aside.case.reading.claim, probe)
    try:
        with (
            store.use(workshop.interpreters.copy_of(build.executable)) as python,
            store.use(harness_recipe()) as harness,
            workshop.start(local_environment(build, python, harness, gpus)) as sandbox,
        ):
            return Attempt(python=build.python, observation=sandbox.run(spec), commit=build.commit)
    except ObstacleError as error:
        return prevented_by(error, build.python)


def _settle(aside: Aside, first: Probe, attempt: Callable[[Probe], Attempt]) -> Standing:
    made: dict[Probe, Attempt] = {}
    while probe := aside.next_probe(first, made):
        made[probe] = attempt(probe)
    return aside.standing(made)
