"""One report's way from its text to its Finding."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch_repro.builds.local import LocalBuild
from torch_repro.catalogue.model import Entry
from torch_repro.cli.config import Config
from torch_repro.cli.desk import Desk, check_names, make_workshop, open_store, read_report
from torch_repro.cli.display import showing_progress
from torch_repro.cli.workarounds import add_workarounds, load_catalogue
from torch_repro.driver.asides import with_cpu_check, with_local_runs
from torch_repro.driver.bench import Bench
from torch_repro.driver.driving import describe, drive, stored_builds, time_budget
from torch_repro.driver.finished import Inquiry
from torch_repro.driver.minimising import minimise
from torch_repro.finding import Finding
from torch_repro.inquiry.model import History
from torch_repro.options import Options
from torch_repro.report import Report
from torch_repro.sandbox.choosing import SandboxName

__all__ = [
    "check_names", "complete", "inquiring", "investigate", "make_workshop", "open_store",
    "read_report",
]  # fmt: skip


def investigate(
    report: Report,
    options: Options,
    config: Config,
    *,
    sandbox: SandboxName | None = None,
    logs: Path | None = None,
    local_builds: Sequence[LocalBuild] = (),
) -> Finding:
    # A mistake in a catalogue shows before the runs, not after them.
    entries = load_catalogue(config) if config.workarounds.enabled else []
    with inquiring(report, options, config, sandbox or config.sandbox, logs) as inquiry:
        return complete(inquiry, report, config, entries, local_builds)


def complete(
    inquiry: Inquiry,
    report: Report,
    config: Config,
    entries: Sequence[Entry],
    local_builds: Sequence[LocalBuild] = (),
) -> Finding:
    """All that follows the verdict, the most wanted first: the time budget may cut it short."""
    inquiry = replace(inquiry, finding=with_local_runs(inquiry, local_builds))
    inquiry = replace(inquiry, finding=with_cpu_check(inquiry))
    finding = inquiry.finding
    if config.workarounds.enabled:
        finding = add_workarounds(inquiry, report, entries, config)
    if inquiry.case.options.minimize:
        # Half of what is left is kept for confirming the result.
        seconds = min(config.minimize_minutes * 60, (inquiry.deadline - time.monotonic()) / 2)
        finding = finding.model_copy(update={"minimized": minimise(inquiry, seconds)})
    return finding


@contextmanager
def inquiring(
    report: Report, options: Options, config: Config, sandbox: SandboxName, logs: Path | None
) -> Iterator[Inquiry]:
    """The progress display and the time budget last until the block ends."""
    minutes = config.budget_minutes
    with showing_progress() as progress:
        desk = Desk(config, options, sandbox, progress)
        opened = desk.open(report)
        case, workshop = opened.case, opened.workshop
        if workshop is None:
            yield Inquiry(case, {}, opened.finding({}, minutes))
            return
        case = replace(case, stored=stored_builds(case, workshop))
        opened, bench = replace(opened, case=case), Bench(workshop, case.stored)
        with time_budget(minutes * 60, workshop.cancellation) as deadline:
            history = drive(case, bench, desk.jobs)
            if logs:
                _write_logs(logs, history)
            finding = opened.finding(history, minutes)
            yield Inquiry(case, history, finding, bench, desk.jobs, deadline)


def _write_logs(folder: Path, history: History) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for probe, attempt in history.items():
        name = re.sub(r"[^\w.]+", "-", describe(probe)).strip("-")
        seen = attempt.observation
        text = f"--- stdout\n{seen.stdout}\n--- stderr\n{seen.stderr}" if seen else attempt.obstacle
        (folder / f"{name}.log").write_text(f"{text}\n", encoding="utf-8")
