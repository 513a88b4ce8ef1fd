"""One report's way from its text to its Finding."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch_repro.app.announcing import Announcer
from torch_repro.app.context import Context
from torch_repro.features.guesses.guesser import Guesser
from torch_repro.features.stage import Result, run_stage
from torch_repro.model.case import History, Step
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.runner.loop import drive
from torch_repro.runner.probes import describe, stored_builds
from torch_repro.util.cancellation import CancelledError, time_budget
from torch_repro.util.files import write_text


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
    if (provisioner := prepared.provisioner) is None:
        yield Result(report, prepared.finding({}, minutes))
        return
    inquiry = prepared.inquiry.with_hints(stored=stored_builds(prepared.inquiry.case, provisioner))
    executor = Executor(provisioner, inquiry.case.hints.stored)
    guesser = Guesser(inquiry.case, report, context.stages, provisioner.builds)

    def next_step(so_far: History) -> Step | None:
        return inquiry.with_hints(guesses=guesser.chosen()).next_step(so_far)

    def watch(so_far: History) -> None:
        known = inquiry.finding(so_far)
        guesser.note(known, so_far)
        if announcer:
            announcer.while_searching(known)

    with time_budget(minutes * 60, context.cancellation) as deadline:
        history = drive(inquiry.case, executor, context.jobs, next_step, watch)
        finding = replace(prepared, inquiry=inquiry).finding(history, minutes)
        yield Result(report, finding, history, inquiry.failure(history), executor, deadline)


def run_stages(result: Result, context: Context, announcer: Announcer | None = None) -> Finding:
    for stage in context.stages:
        if context.cancellation.interrupted:
            break
        if announcer:
            announcer.after_searching(result.finding)
        result = replace(result, finding=run_stage(stage, result))
    return result.finding


def write_logs(folder: Path, history: History) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for probe, attempt in history.items():
        name = re.sub(r"[^\w.]+", "-", describe(probe)).strip("-")
        seen = attempt.observation
        text = f"--- stdout\n{seen.stdout}\n--- stderr\n{seen.stderr}" if seen else attempt.obstacle
        write_text(folder / f"{name}.log", f"{text}\n")
