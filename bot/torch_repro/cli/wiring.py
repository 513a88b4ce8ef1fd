"""Puts reading, builds, a sandbox and the driver together."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from torch_repro.builds.gpus import Gpu, choose_variant, cuda_variants, find_gpus
from torch_repro.builds.installer import Installer
from torch_repro.builds.interpreters import Interpreters
from torch_repro.builds.listing import Listing, list_all
from torch_repro.builds.store import GB, Store, default_home
from torch_repro.builds.tools import Tools
from torch_repro.cancellation import Cancellation
from torch_repro.cli.config import Config
from torch_repro.cli.display import showing_progress
from torch_repro.cli.workarounds import add_workarounds, load_catalogue
from torch_repro.driver.bench import Bench
from torch_repro.driver.driving import describe, drive, jobs_that_fit, time_budget
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.memory import Memory
from torch_repro.driver.minimising import minimise
from torch_repro.driver.workshop import Workshop
from torch_repro.errors import BadInputError, ReproError
from torch_repro.finding import Finding, Obstacle
from torch_repro.inquiry.concluding import conclude
from torch_repro.inquiry.model import Case, History
from torch_repro.inquiry.planning import next_step
from torch_repro.options import Options
from torch_repro.progress import Progress
from torch_repro.reading.model import Reading
from torch_repro.reading.read import read
from torch_repro.report import Report
from torch_repro.sandbox.backend import Backend
from torch_repro.sandbox.choosing import SandboxName, choose_backend
from torch_repro.versions import line_heads, resolve_name


def open_store(config: Config) -> Store:
    max_gb = config.store.max_gb
    try:
        return Store(default_home(), int(max_gb * GB) if max_gb else None)
    except OSError as error:
        advice = "Set TORCH_REPRO_HOME to a writable folder"
        raise ReproError(f"cannot use {default_home()}: {error.strerror}. {advice}") from error


def make_workshop(
    config: Config, backend: Backend, listing: Listing, progress: Progress, gpus: Sequence[Gpu] = ()
) -> Workshop:
    store, tools = open_store(config), Tools(Cancellation())
    memory = Memory(store.home)
    memory.forget_old()
    return Workshop(
        Installer(store, tools, progress, config.indexes.pypi),
        Interpreters(store, tools, progress, config.interpreters),
        backend,
        config.limits,
        listing.builds,
        gpus,
        memory if config.store.remember_attempts else None,
    )


def read_report(report: Report, options: Options, config: Config, *, gpu: bool = False) -> Reading:
    return read(
        report, gpu=gpu, code=options.code, error=options.error, extra_packages=config.packages
    )


def check_names(names: Sequence[str], listing: Listing) -> None:
    """A nightly that is not listed is no mistake: the comment says that it went untested."""
    listed = list(listing.builds)
    for name in names:
        if not resolve_name(name, listed) and not (name == "nightly" and listing.untested):
            heads = ", ".join(line_heads(listed))
            raise BadInputError(f"no index lists torch {name}. The release lines end in: {heads}")


def investigate(
    report: Report,
    options: Options,
    config: Config,
    *,
    sandbox: SandboxName | None = None,
    logs: Path | None = None,
) -> Finding:
    deadline = time.monotonic() + config.budget_minutes * 60
    # A mistake in a catalogue shows before the runs, not after them.
    entries = load_catalogue(config) if config.workarounds.enabled else []
    with inquiring(report, options, config, sandbox or config.sandbox, logs) as inquiry:
        finding = inquiry.finding
        if config.workarounds.enabled:
            finding = add_workarounds(inquiry, report, entries, config)
        if options.minimize:
            # Half of what is left is kept for confirming the result.
            seconds = min(config.minimize_minutes * 60, (deadline - time.monotonic()) / 2)
            finding = finding.model_copy(update={"minimized": minimise(inquiry, seconds)})
        return finding


@contextmanager
def inquiring(
    report: Report, options: Options, config: Config, sandbox: SandboxName, logs: Path | None
) -> Iterator[Inquiry]:
    """The progress display and the time budget last until the block ends."""
    options = options.model_copy(update={"python": options.python or config.python})
    gpus = find_gpus() if options.allow_gpu and options.device != "cpu" else []
    reading = read_report(report, options, config, gpu=bool(gpus))
    if options.device != "cuda" and not any(repro.uses_cuda for repro in reading.candidates):
        gpus = []
    with showing_progress() as progress:
        backend = None
        if gpus:
            backend = choose_backend(sandbox, config.images, progress)
            if backend.name != "docker":
                gpus, reading = [], read_report(report, options, config)
        if options.device == "cuda" and not gpus:
            reading = _blocked(reading, Obstacle(kind="hardware", subject="a CUDA GPU"))
        if all(repro.obstacle for repro in reading.candidates):
            case = Case(reading, {}, options)
            yield Inquiry(case, {}, conclude(case, {}).model_copy(update={"source": report.source}))
            return

        listing = _list_builds(config, gpus, reading, progress)
        check_names([*options.versions, *filter(None, (options.good, options.bad))], listing)
        backend = backend or choose_backend(sandbox, config.images, progress)
        progress.say(f"sandbox: {backend.name}")
        dates = {version: build.date for version, build in listing.builds.items()}
        case = Case(
            reading, dates, options, config.floor, report.created, "cuda" if gpus else "cpu"
        )
        bench = Bench(make_workshop(config, backend, listing, progress, gpus))
        # One run per GPU at a time.
        jobs = 1 if gpus else config.jobs or jobs_that_fit(config.limits)
        with time_budget(config.budget_minutes * 60, bench.workshop.installer.tools.cancellation):
            history = drive(case, bench, jobs)
            if logs:
                _write_logs(logs, history)
            finding = conclude(case, history)
            details = {
                "source": report.source,
                "sandbox": backend.name,
                "untested": (*listing.untested, *finding.untested),
                "notes": (*finding.notes, *_budget_note(case, history, config)),
            }
            yield Inquiry(case, history, finding.model_copy(update=details), bench, jobs)


def _list_builds(
    config: Config, gpus: Sequence[Gpu], reading: Reading, progress: Progress
) -> Listing:
    with progress.task("listing torch builds"):
        if not gpus:
            return list_all(config.indexes)
        choose = partial(choose_variant, gpu=gpus[0], reporter_cuda=reading.reporter.cuda)
        return list_all(config.indexes, cuda_variants(), choose)


def _blocked(reading: Reading, obstacle: Obstacle) -> Reading:
    blocked = (repro.model_copy(update={"obstacle": obstacle}) for repro in reading.candidates)
    return reading.model_copy(update={"candidates": tuple(blocked)})


def _budget_note(case: Case, history: History, config: Config) -> list[str]:
    step = next_step(case, history)
    budget = f"The time budget of {config.budget_minutes:g} minutes"
    return [f"{budget} ran out while {step.purpose}; this is what was known."] if step else []


def _write_logs(folder: Path, history: History) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for probe, attempt in history.items():
        name = re.sub(r"[^\w.]+", "-", describe(probe)).strip("-")
        seen = attempt.observation
        text = f"--- stdout\n{seen.stdout}\n--- stderr\n{seen.stderr}" if seen else attempt.obstacle
        (folder / f"{name}.log").write_text(f"{text}\n", encoding="utf-8")
