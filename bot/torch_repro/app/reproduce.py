"""Takes one report from its text to its Finding, and announces each result at once."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torch_repro.app.context import Context, PreparedCase
from torch_repro.features.stage import Result, Stage, run_stage
from torch_repro.model.case import History
from torch_repro.model.finding import Finding, FoundCommit
from torch_repro.model.report import Report
from torch_repro.model.subject import for_display
from torch_repro.runner.executor import Executor
from torch_repro.runner.loop import drive
from torch_repro.runner.probes import describe, stored_builds
from torch_repro.util.cancellation import CancelledError, time_budget
from torch_repro.util.files import write_text
from torch_repro.util.progress import Progress

PREFIX = "result: "


class Announcer:
    def __init__(
        self, progress: Progress, so_far: Callable[[Finding], object] | None = None
    ) -> None:
        self._progress, self.so_far = progress, so_far
        self._said: set[str] = set()

    def while_searching(self, finding: Finding) -> None:
        """Announces a failure at once. A pass is no evidence until it has been repeated."""
        failing = [run.torch for run in for_display(finding).runs if run.outcome == "same_failure"]
        is_newest = finding.verdict == "reproduced" and finding.latest_tried
        if failing and (is_newest or not self._said):
            self._say(f"reproduces on {failing[-1]}")
        if patch := finding.patch:
            self._say(f"the patch: {patch.result.replace('_', ' ')}")

    def after_searching(self, finding: Finding) -> None:
        if self.so_far:
            self.so_far(finding)
        self.while_searching(finding)
        for line in _settled(for_display(finding)):
            self._say(line)

    def _say(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._progress.say(PREFIX + line)


def reproduce(
    report: Report,
    context: Context,
    logs: Path | None = None,
    so_far: Callable[[Finding], object] | None = None,
) -> Finding:
    def tell(known: Finding) -> None:
        if so_far:
            so_far(context.for_publishing(known.changed(source=report.source, unfinished=True)))

    announcer = Announcer(context.progress, tell if so_far else None)
    try:
        with searching(report, context, announcer) as result:
            if logs and result.executor:
                write_logs(logs, result.history)
            finding = run_stages(result, context, announcer)
    except CancelledError:
        if not context.cancellation.interrupted:
            raise
        finding = Finding(verdict="inconclusive", source=report.source, options=context.options)
    context.report_remembered_attempts()
    if report.is_script and (lack := finding.obstacle) and lack.kind in ("package", "missing_file"):
        missed = os.path.join(os.path.dirname(report.source), lack.subject.lstrip("/"))
        finding = finding.but(is_beside_script=any(map(os.path.exists, (missed, f"{missed}.py"))))
    return context.for_publishing(finding.changed(unfinished=context.cancellation.interrupted))


@contextmanager
def searching(
    report: Report,
    context: Context,
    announcer: Announcer | None = None,
    prepared: PreparedCase | None = None,
) -> Iterator[Result]:
    """Reads the report and searches the builds. The time budget lasts until the block ends."""
    prepared, minutes = prepared or context.open(report), context.config.budget_minutes
    if (provisioner := prepared.provisioner) is None:
        yield Result(report, prepared.finding({}, minutes))
        return
    inquiry = prepared.inquiry.with_hints(stored=stored_builds(prepared.inquiry.case, provisioner))
    history: History = {}
    asked_for: dict[str, object] = {}

    def watch(so_far: History) -> None:
        known = inquiry.finding(so_far).but(**asked_for)
        if announcer:
            announcer.while_searching(known)
        if announcer and announcer.so_far and so_far:
            announcer.so_far(known)

    with context.parents() as parents, time_budget(minutes * 60, provisioner.cancellation) as end:
        executor = Executor(provisioner, inquiry.case.hints.stored, parents=parents)
        if first := [stage for stage in context.stages if stage.comes_before_bisecting]:
            case = replace(inquiry.case, options=inquiry.case.options.but(bisect=False))
            short = replace(inquiry, case=case)
            history = drive(case, executor, context.jobs, short.next_step, watch)
            result = Result(
                report, short.finding(history), history, short.failure(history), executor, end
            )
            found = run_stages(result, context, stages=first)
            asked_for |= {name: getattr(found, name) for stage in first for name in stage.fields}
            watch(history)
        history = drive(inquiry.case, executor, context.jobs, inquiry.next_step, watch, history)
        finding = replace(prepared, inquiry=inquiry).finding(history, minutes).but(**asked_for)
        yield Result(report, finding, history, inquiry.failure(history), executor, end)


def run_stages(
    result: Result,
    context: Context,
    announcer: Announcer | None = None,
    stages: Sequence[Stage] | None = None,
) -> Finding:
    for stage in stages or context.stages:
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


def _settled(finding: Finding) -> Iterator[str]:
    if came := finding.introduced:
        yield f"came in between {came.last_good} and {came.first_bad}"
    if gone := finding.gone:
        yield f"went away between {gone.last_bad} and {gone.first_without}"
    if not (finding.introduced or finding.gone):
        yield from (f"changes between {one.before} and {one.after}" for one in finding.changes)
    for verb, found in (
        ("came in", finding.commits.introduced),
        ("went away", finding.commits.gone),
    ):
        if found:
            yield f"{verb} {'with' if found.proof == 'run' else 'perhaps with'} {_name(found)}"
    for workaround in finding.workarounds:
        yield f"workaround: {workaround.title}" + " (verified)" * workaround.verified


def _name(found: FoundCommit) -> str:
    return f"{f'#{found.pull}' if found.pull else found.sha[:10]} ({found.title})"
