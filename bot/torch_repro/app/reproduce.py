"""One report's way from its text to its Finding."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch_repro.app.announcing import Announcer
from torch_repro.app.context import Context
from torch_repro.features.commits.stage import find_commits
from torch_repro.features.cpu_check.stage import run_on_cpu
from torch_repro.features.guesses.guesser import Guesser
from torch_repro.features.local_builds.stage import run_on_local_builds
from torch_repro.features.minimize.stage import minimize_if_asked
from torch_repro.features.stage import Result
from torch_repro.features.triage.stage import name_earlier_issues, suggest_labels
from torch_repro.features.workarounds.stage import find_workarounds
from torch_repro.model.case import History
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.loop import drive
from torch_repro.runner.probes import describe, stored_builds
from torch_repro.search.concluding import leading_case
from torch_repro.search.library_findings import conclude
from torch_repro.util.cancellation import CancelledError, time_budget
from torch_repro.util.files import write_text

Stage = Callable[[Result, Context], Finding]

# All that follows the verdict, the most wanted first: the time budget may cut the list short.
STAGES: tuple[Stage, ...] = (
    run_on_local_builds,
    run_on_cpu,
    find_commits,
    find_workarounds,
    minimize_if_asked,
    name_earlier_issues,
    suggest_labels,
)


def reproduce(report: Report, context: Context, logs: Path | None = None) -> Finding:
    announcer = Announcer(context.progress)
    try:
        with searching(report, context, announcer) as result:
            if logs and result.executor:
                write_logs(logs, result.history)
            finding = run_stages(result, context, announcer)
    except CancelledError:
        if not context.cancellation.interrupted:
            raise
        finding = Finding(verdict="inconclusive", source=report.source, options=context.options)
    context.say_what_was_remembered()
    return context.for_publishing(finding.changed(unfinished=context.cancellation.interrupted))


@contextmanager
def searching(
    report: Report, context: Context, announcer: Announcer | None = None
) -> Iterator[Result]:
    """Reads the report and searches the builds. The time budget lasts until the block ends."""
    prepared, minutes = context.open(report), context.config.budget_minutes
    case, provisioner = prepared.case, prepared.provisioner
    if provisioner is None:
        yield Result(case, {}, prepared.finding({}, minutes), report=report)
        return
    case = replace(case, stored=stored_builds(case, provisioner))
    prepared, executor = replace(prepared, case=case), Executor(provisioner, case.stored)
    guesser = Guesser(case, report, context.catalogue, provisioner.builds)

    def watch(so_far: History) -> None:
        known = conclude(prepared.case, so_far)
        guesser.note(known, so_far)
        if announcer:
            announcer.while_searching(known)

    with time_budget(minutes * 60, context.cancellation) as deadline:
        history = drive(case, executor, context.jobs, watch, guesser.case)
        finding = prepared.finding(history, minutes)
        case = leading_case(case, history)
        yield Result(case, history, finding, executor, context.jobs, deadline, report)


def run_stages(result: Result, context: Context, announcer: Announcer | None = None) -> Finding:
    for stage in STAGES:
        if context.cancellation.interrupted:
            break
        if announcer:
            announcer.after_searching(result.finding)
        result = replace(result, finding=stage(result, context))
    return result.finding


def write_logs(folder: Path, history: History) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for probe, attempt in history.items():
        name = re.sub(r"[^\w.]+", "-", describe(probe)).strip("-")
        seen = attempt.observation
        text = f"--- stdout\n{seen.stdout}\n--- stderr\n{seen.stderr}" if seen else attempt.obstacle
        write_text(folder / f"{name}.log", f"{text}\n")
