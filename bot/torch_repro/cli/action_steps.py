"""The Action's steps, wired to the runner, the config and GitHub."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from torch_repro.app.config import load_config
from torch_repro.cli.reports import investigate
from torch_repro.cli.terminal import interruptible
from torch_repro.comment.render import render
from torch_repro.features.triage.earlier_issues import load_failures
from torch_repro.features.triage.stage import earlier_than
from torch_repro.github import runner
from torch_repro.github.client import connect, token
from torch_repro.github.events import Skip, Trigger, parse_event
from torch_repro.github.own_comments import name_mistake
from torch_repro.github.plan import Reader, plan, why_unwritable
from torch_repro.github.publish import publish, publish_first_result, report_failure
from torch_repro.github.runner import (
    COMMENT,
    FINDING,
    LOGS,
    MISTAKE,
    REQUEST,
    SCRIPT,
    Mistake,
    Request,
    load,
    own_history,
    save,
    save_script,
)
from torch_repro.github.thread import Thread
from torch_repro.model.config import Config, GitHubSettings
from torch_repro.model.finding import Finding
from torch_repro.model.subject import searched_library, subject_ranges
from torch_repro.reading.scripts.packages import allowed_packages
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.text import printable, without_paths

# Waiting out a rate limit is cheaper than another run, and this fits the jobs' time-outs.
PATIENCE_SECONDS = 600


@runner.guarded_log()
def describe_step(config_file: Path | None) -> None:
    runner.set_outputs({"package": load_config(config_file).package or ""})


@runner.guarded_log()
def plan_step(folder: Path, config_file: Path | None, dry_run: bool) -> None:
    _clear(folder)
    decision: Request | Trigger | Skip = parse_event(*runner.event())
    if isinstance(decision, Trigger):
        config = load_config(config_file)
        thread = _thread(decision, config.github, dry_run)
        reader = Reader(config.package, allowed_packages(config))
        decision = plan(decision, thread, config.github, config.templates, reader)
        if config.package:
            runner.set_outputs({"package": config.package})
    if isinstance(decision, Skip):
        print(printable(f"Nothing to run: {decision.reason}"))
        runner.set_outputs({"run": "false"})
        return
    save(folder / REQUEST, decision)
    print(f"Planned a run for {decision.report.source}")
    runner.set_outputs({"run": "true", "gpu": str(decision.wants_gpu).lower()})


@runner.guarded_log()
def run_step(
    folder: Path,
    config_file: Path | None,
    sandbox: Literal["docker", "bubblewrap"],
    first_result: bool = False,
) -> None:
    _clear(folder)
    # `publish` names the earlier issues, so this job needs no sweep's results.
    config = load_config(config_file).but(earlier=None)
    request = load(folder / REQUEST, Request)
    logs = folder / LOGS
    if first_result:
        first_builds = {"bisect": False, "find_commit": False, "minimize": False}
        request = request.but(options=request.options.model_copy(update=first_builds))
        workarounds = config.workarounds.but(enabled=False)
        config = config.but(workarounds=workarounds)
    with interruptible() as cancellation:
        try:
            with _with_own_history(config, folder) as own:
                finding = investigate(
                    request.report, request.options, own, cancellation, sandbox=sandbox, logs=logs
                )
        except BadInputError as error:
            save(folder / MISTAKE, Mistake(message=without_paths(str(error))))
            raise
        _hand_over(finding, folder, config)


def _hand_over(finding: Finding, folder: Path, config: Config) -> None:
    save(folder / FINDING, finding)
    save_script(folder / SCRIPT, finding)
    runner.set_outputs(_outputs(finding, folder))
    comment = render(finding, config.templates)
    (folder / COMMENT).write_text(comment, encoding="utf-8")
    runner.summarise(comment)
    print(comment)


@runner.guarded_log()
def publish_step(
    folder: Path, config_file: Path | None, dry_run: bool, earlier: Path | None = None
) -> None:
    trigger = parse_event(*runner.event())
    if isinstance(trigger, Skip):
        print(printable(f"Nothing to publish: {trigger.reason}"))
        return
    settings = GitHubSettings()
    try:
        config = load_config(config_file)
        settings = config.github
        thread = _thread(trigger, settings, dry_run)
        why_not = why_unwritable(thread)
        if trigger.command and (folder / MISTAKE).exists():
            mistake = load(folder / MISTAKE, Mistake)
            if not why_not:
                name_mistake(thread, trigger.command, mistake.message, config.templates)
            return
        finding = load(folder / FINDING, Finding)
        if finding.unfinished:
            # Like a first result, it never replaces a whole one, and the issue is run again.
            if not why_not:
                publish_first_result(finding, thread, settings, config.templates)
            raise ReproError("the run was stopped before its end")
        request = load(folder / REQUEST, Request)
        finding = _with_earlier_issues(finding, request, earlier or config.earlier)
        url = None
        if not why_not:
            url = publish(finding, request.fingerprint, trigger, thread, settings, config.templates)
            why_not = (
                "this is a dry run" if dry_run else "nobody asked, and there is little to show"
            )
    except Exception:
        report_failure(trigger, _thread(trigger, settings, dry_run), runner.log_url())
        raise
    runner.set_outputs({**_outputs(finding, folder), "comment-url": url or ""})
    outcome = f"The result is at {url}" if url and not dry_run else f"Not posted: {why_not}."
    runner.summarise(outcome)
    print(printable(outcome))


@runner.guarded_log()
def publish_first_result_step(folder: Path, config_file: Path | None, dry_run: bool) -> None:
    """It answers no command and reports no failure, since the last step still does both."""
    trigger, url = parse_event(*runner.event()), None
    if isinstance(trigger, Trigger) and (folder / FINDING).exists():
        config, finding = (
            load_config(config_file),
            load(folder / FINDING, Finding),
        )
        thread = _thread(trigger, config.github, dry_run)
        if not why_unwritable(thread):
            url = publish_first_result(finding, thread, config.github, config.templates)
    runner.set_outputs({"comment-url": url or ""})
    print(f"The first result is at {url}" if url and not dry_run else "No first result is posted.")


@contextmanager
def _with_own_history(config: Config, folder: Path) -> Iterator[Config]:
    """A library's main branch is the repository's own, unless the config names another."""
    if config.package is None or config.commits.history:
        yield config
        return
    with own_history(folder) as history:
        commits = config.commits.but(history=str(history) if history else None)
        yield config.but(commits=commits)


def _with_earlier_issues(finding: Finding, request: Request, place: Path | None) -> Finding:
    """There may have been no sweep yet, and the result is worth posting without one."""
    try:
        swept = load_failures(place)
    except BadInputError as error:
        print(printable(f"No earlier issues are named: {error.cause}"))
        swept = ()
    return finding.changed(earlier_issues=earlier_than(request.report, finding, swept))


def _clear(folder: Path) -> None:
    """An earlier result must never be published for this event."""
    for name in (FINDING, MISTAKE, COMMENT):
        (folder / name).unlink(missing_ok=True)
    for name in (SCRIPT, LOGS):
        shutil.rmtree(folder / name, ignore_errors=True)


def _thread(trigger: Trigger, settings: GitHubSettings, dry_run: bool) -> Thread:
    if token() is None:
        raise BadInputError("this step needs a token: set the input `token`, or GITHUB_TOKEN")
    return Thread(connect(PATIENCE_SECONDS), trigger.reference, settings.bot_login, dry_run)


def _outputs(finding: Finding, folder: Path) -> dict[str, str]:
    (came, went), library = subject_ranges(finding), searched_library(finding)
    return {
        "subject": library.name if library else "torch",
        "verdict": finding.verdict,
        "range": f"{came.last_good}..{came.first_bad}" if came else "",
        "gone-range": f"{went.last_bad}..{went.first_without}" if went else "",
        "finding": str((folder / FINDING).resolve()),
    }
