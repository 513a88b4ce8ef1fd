"""The Python API. Import it from `torch_repro` itself."""

import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from torch_repro.app import reproduce as pipeline
from torch_repro.app.config import load_config
from torch_repro.app.context import Context, read_report
from torch_repro.app.project import explain_command
from torch_repro.app.suite import explain_suite
from torch_repro.builds.gpus import find_gpus
from torch_repro.comment.render import render as render_comment
from torch_repro.comment.suite import render_suite
from torch_repro.github import sources
from torch_repro.github.patches import load_patch
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding
from torch_repro.model.options import Options
from torch_repro.model.patch import LARGEST_PATCH, Patch
from torch_repro.model.reading import Reading
from torch_repro.model.report import Report
from torch_repro.model.suite import SuiteResult
from torch_repro.util.cancellation import Cancellation, CancelledError
from torch_repro.util.errors import BadInputError, ReproError
from torch_repro.util.progress import Messages

__all__ = [
    "BadInputError", "Cancellation", "CancelledError", "Config", "Finding", "Options", "Report",
    "ReproError", "SuiteResult", "extract", "load_config", "load_report", "render", "reproduce",
    "run_command", "run_tests",
]  # fmt: skip

# Without a handler, Python would print the bot's warnings on standard error.
logging.getLogger("torch_repro").addHandler(logging.NullHandler())


def load_report(source: str | os.PathLike[str]) -> Report:
    """`source` is what the command line takes: a file, `owner/repo#N` or an issue's URL."""
    return sources.load_report(os.fspath(source))


def extract(report: Report, config: Config | None = None) -> Reading:
    """The report's scripts, its claims and the reporter's versions. It runs nothing."""
    return read_report(report, Options(), config or Config(), gpu=bool(find_gpus()))


def reproduce(
    report: Report,
    options: Options | None = None,
    config: Config | None = None,
    *,
    diff: str | None = None,
    progress: Callable[[str], object] | None = None,
    so_far: Callable[[Finding], object] | None = None,
    cancellation: Cancellation | None = None,
) -> Finding:
    """Runs the report in a sandbox. It prints nothing, and never posts.

    `diff` is the text of a patch. `progress` is called with a line of text at each step, from
    several threads, and `so_far` with an unfinished Finding whenever more is known. After
    `cancellation.cancel()`, the sandboxes are removed and `CancelledError` is raised.
    """
    cancellation = cancellation or Cancellation()
    cancellation.check()
    options = options or Options()
    if diff is not None and (options.patch or len(diff) > LARGEST_PATCH):
        raise BadInputError(f"give one patch, of at most {LARGEST_PATCH // 2**20} MB")
    patch = load_patch(options.patch, report.source)
    if diff is not None:
        patch = Patch(name="patch.diff", text=diff)
    context = Context(config or Config(), options, None, Messages(progress), patch=patch)
    with cancellation.stopping(context.cancellation.cancel):
        return pipeline.reproduce(report, context, so_far=so_far)


def run_tests(
    folder: str | os.PathLike[str],
    options: Options,
    config: Config | None = None,
    *,
    arguments: Sequence[str] = (),
    dependencies: Sequence[str] = (),
    good: str | None = None,
    bad: str | None = None,
    progress: Callable[[str], object] | None = None,
    cancellation: Cancellation | None = None,
) -> SuiteResult:
    """What `torch-repro test` does, between the builds `options.good` and `options.bad`.

    `good` and `bad` take their place, and may be the paths of environments. `arguments` are for
    pytest, and `dependencies` are the values of `--with`.
    """
    context, sides = (
        _for_project(options, config, progress),
        (good or options.good, bad or options.bad),
    )
    with (cancellation or Cancellation()).stopping(context.cancellation.cancel):
        return explain_suite(Path(folder), context, sides, arguments, dependencies)


def run_command(
    folder: str | os.PathLike[str],
    command: Sequence[str],
    good: str,
    bad: str,
    options: Options | None = None,
    config: Config | None = None,
    *,
    dependencies: Sequence[str] = (),
    data: Sequence[str | os.PathLike[str]] = (),
    progress: Callable[[str], object] | None = None,
    cancellation: Cancellation | None = None,
) -> Finding:
    """What `torch-repro run FOLDER` does. Each side is a build or the path of an environment."""
    context, paths = _for_project(options or Options(), config, progress), [*map(Path, data)]
    with (cancellation or Cancellation()).stopping(context.cancellation.cancel):
        return explain_command(Path(folder), context, command, (good, bad), dependencies, paths)


def _for_project(
    options: Options, config: Config | None, progress: Callable[[str], object] | None
) -> Context:
    config = (config or Config()).but(package=None, earlier=None)
    return Context(config, options.but(package=None), None, Messages(progress))


def render(finding: Finding | SuiteResult, config: Config | None = None) -> str:
    """The comment, or the report on a suite, as Markdown."""
    templates = config.templates if config else None
    if isinstance(finding, SuiteResult):
        return render_suite(finding, templates)
    return render_comment(finding, templates)
