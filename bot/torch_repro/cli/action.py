"""Declares `torch-repro action`, the steps that `action.yml` and the workflows run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from github import Github

from torch_repro.app.config import load_config
from torch_repro.app.context import Context
from torch_repro.app.reproduce import reproduce
from torch_repro.cli.terminal import interruptible, showing_progress
from torch_repro.comment.render import render
from torch_repro.comment.suite import render_suite
from torch_repro.features.triage.earlier_issues import load_failures
from torch_repro.features.triage.stage import earlier_than
from torch_repro.github import runner
from torch_repro.github.answer import LabelError
from torch_repro.github.client import connect, token
from torch_repro.github.events import Skip, Trigger, parse_event
from torch_repro.github.own_comments import reply_to_mistake
from torch_repro.github.plan import plan, why_unwritable
from torch_repro.github.publish import (
    publish,
    publish_first_result,
    report_failure,
    with_own_checkout,
)
from torch_repro.github.runner import FINDING, MISTAKE, REQUEST, Mistake, Request, load, save
from torch_repro.github.suite_issue import keep_issue
from torch_repro.github.thread import Thread, login_of
from torch_repro.model.config import Config, GitHubSettings
from torch_repro.model.finding import Finding
from torch_repro.model.report import parse_repository
from torch_repro.model.subject import searched_library, subject_ranges
from torch_repro.model.suite import SuiteResult
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.text import printable, without_paths

# Waiting out a rate limit is cheaper than another run, and this fits the jobs' time-outs.
PATIENCE_SECONDS = 600

app = typer.Typer(name="action", no_args_is_help=True)

Folder = Annotated[Path, typer.Option(help="Where the steps hand their files on.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="The config file.")]
Earlier = Annotated[Path | None, typer.Option(help="A sweep's results, if they are there.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Write nothing to GitHub.")]
FirstResult = Annotated[bool, typer.Option("--first-result", help="Leave out the search.")]


@app.command()
@runner.guarded_log()
def describe(config_file: ConfigFile = None) -> None:
    """Tell the workflow which library the config names, if any."""
    runner.set_outputs({"package": load_config(config_file).package or ""})


@app.command("plan")
@runner.guarded_log()
def plan_step(folder: Folder, config_file: ConfigFile = None, dry_run: DryRun = False) -> None:
    """Turn the workflow's event into a request, if it asks for a run."""
    runner.clear_results(folder)
    decision: Request | Trigger | Skip = parse_event(*runner.event())
    if isinstance(decision, Trigger):
        config = load_config(config_file)
        thread = _thread(decision, config.github, dry_run)
        decision = plan(decision, thread, config)
        if config.package:
            runner.set_outputs({"package": config.package})
    if isinstance(decision, Skip):
        print(printable(f"Nothing to run: {decision.reason}"))
        runner.set_outputs({"run": "false"})
        return
    save(folder / REQUEST, decision)
    print(f"Planned a run for {decision.report.source}")
    runner.set_outputs({"run": "true", "gpu": str(decision.wants_gpu).lower()})


@app.command()
@runner.guarded_log()
def run(
    folder: Folder,
    config_file: ConfigFile = None,
    sandbox: Annotated[
        Literal["docker", "bubblewrap"], typer.Option(help="There is no fallback.")
    ] = "docker",
    first_result: FirstResult = False,
) -> None:
    """Turn the request into a Finding. Needs no token."""
    runner.clear_results(folder)
    # `publish` names the earlier issues, so this job needs no sweep's results.
    config = load_config(config_file).but(earlier=None)
    request = load(folder / REQUEST, Request)
    options, logs = request.options, folder / runner.LOGS
    patch = None if first_result else request.patch
    if first_result:
        options = options.but(bisect=False, find_commit=False, minimize=False)
        config = config.but(workarounds=config.workarounds.but(enabled=False))
    with interruptible() as cancellation:
        try:
            with _with_own_history(config, folder) as own, showing_progress() as progress:
                context = Context(own, options, sandbox, progress, (), cancellation, patch)
                finding = reproduce(request.report, context, logs)
        except BadInputError as error:
            save(folder / MISTAKE, Mistake(message=without_paths(str(error))))
            raise
        _hand_over(finding, folder, config)


@app.command("publish")
@runner.guarded_log()
def publish_step(
    folder: Folder,
    config_file: ConfigFile = None,
    dry_run: DryRun = False,
    earlier: Earlier = None,
    first_result: FirstResult = False,
) -> None:
    """Post the Finding on the event's issue, or answer that there is none."""
    trigger = parse_event(*runner.event())
    if first_result:
        _publish_first_result(trigger, folder, config_file, dry_run)
        return
    if isinstance(trigger, Skip):
        print(printable(f"Nothing to publish: {trigger.reason}"))
        return
    if trigger.kind == "withdrawal":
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
                reply_to_mistake(thread, trigger.command, mistake.message, config.templates)
            return
        finding = load(folder / FINDING, Finding)
        request = load(folder / REQUEST, Request)
        if finding.unfinished:
            # Like a first result, it never replaces a whole one, and the issue is run again.
            if not why_not:
                publish_first_result(finding, request, thread, config)
            raise ReproError("the run was stopped before its end")
        finding = _with_earlier_issues(finding, request, earlier or config.earlier)
        url = None
        if not why_not:
            url = publish(finding, request, trigger, thread, config)
    except LabelError:
        raise
    except Exception:
        report_failure(trigger, _thread(trigger, settings, dry_run), runner.log_url())
        raise
    runner.set_outputs({**_outputs(finding, folder), "comment-url": url or ""})
    if not why_not:
        why_not = (
            "this is a dry run"
            if dry_run
            else "there is little to show unasked, or the script is gone"
        )
    outcome = f"The result is at {url}" if url and not dry_run else f"Not posted: {why_not}."
    runner.summarise(outcome)
    print(printable(outcome))


@app.command()
@runner.guarded_log()
def suite(
    result_file: Annotated[Path, typer.Argument(metavar="RESULT", help="From test --json.")],
    repository: Annotated[str, typer.Argument(metavar="OWNER/REPO")],
    title: Annotated[str, typer.Option(help="Each title has an issue of its own.")],
    about: Annotated[str, typer.Option(help="So has each of these, such as a build.")] = "",
    config_file: ConfigFile = None,
    dry_run: DryRun = False,
) -> None:
    """Open, edit or close the issue about a test suite."""
    if not (reference := parse_repository(repository)):
        raise BadInputError(f"{repository!r} is not of the form OWNER/REPO")
    if not title.strip():
        raise BadInputError("--title is empty")
    config, result = load_config(config_file), load(result_file, SuiteResult)
    text, url = render_suite(result, config.templates), None
    runner.summarise(text)
    if not dry_run:
        github = _connect()
        login = config.github.bot_login or login_of(github)
        url = keep_issue(github, reference.repository, login, title, result, text, about)
    print(printable(f"The result is at {url}") if url else "No issue was written.")


def _publish_first_result(
    trigger: Trigger | Skip, folder: Path, config_file: Path | None, dry_run: bool
) -> None:
    """It answers no command and reports no failure, since the last step still does both."""
    url = None
    if isinstance(trigger, Trigger) and (folder / FINDING).exists():
        config, finding = load_config(config_file), load(folder / FINDING, Finding)
        thread = _thread(trigger, config.github, dry_run)
        if not why_unwritable(thread):
            url = publish_first_result(finding, load(folder / REQUEST, Request), thread, config)
    runner.set_outputs({"comment-url": url or ""})
    print(f"The first result is at {url}" if url and not dry_run else "No first result is posted.")


def _hand_over(finding: Finding, folder: Path, config: Config) -> None:
    save(folder / FINDING, finding)
    runner.save_script(folder / runner.SCRIPT, finding)
    runner.set_outputs(_outputs(finding, folder))
    comment = render(with_own_checkout(finding, config), config.templates, on_github=True)
    (folder / runner.COMMENT).write_text(comment, encoding="utf-8")
    runner.summarise(comment)
    print(comment)


@contextmanager
def _with_own_history(config: Config, folder: Path) -> Iterator[Config]:
    """A library's main branch is the repository's own, unless the config names another."""
    if config.package is None or config.commits.history:
        yield config
        return
    with runner.own_history(folder) as history:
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


def _thread(trigger: Trigger, settings: GitHubSettings, dry_run: bool) -> Thread:
    return Thread(_connect(), trigger.reference, settings.bot_login, dry_run)


def _connect() -> Github:
    if token() is None:
        raise BadInputError("this step needs a token: set the input `token`, or GITHUB_TOKEN")
    return connect(PATIENCE_SECONDS)


def _outputs(finding: Finding, folder: Path) -> dict[str, str]:
    (came, went), library = subject_ranges(finding), searched_library(finding)
    return {
        "subject": library.name if library else "torch",
        "verdict": finding.verdict,
        "range": f"{came.last_good}..{came.first_bad}" if came else "",
        "gone-range": f"{went.last_bad}..{went.first_without}" if went else "",
        "finding": str((folder / FINDING).resolve()),
    }
