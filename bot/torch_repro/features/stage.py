"""A Stage adds to a Finding once its verdict is known. It cannot change the verdict or a range."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from torch_repro.model.case import History
from torch_repro.model.config import Config
from torch_repro.model.finding import Finding, FindingChanges
from torch_repro.model.patch import Patch
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor
from torch_repro.search.known_failure import KnownFailure
from torch_repro.util.cancellation import Cancellation, CancelledError, time_budget
from torch_repro.util.progress import Progress

OUT_OF_TIME = "the time budget ran out"


def why_cancelled(executor: Executor | None) -> str:
    return "the run was stopped" if executor and executor.cancellation.interrupted else OUT_OF_TIME


@dataclass(frozen=True)
class Setup:
    """What a command gives all of its stages."""

    config: Config
    progress: Progress
    # The paths of `--with-python`.
    environments: Sequence[Path] = ()
    patch: Patch | None = None


@dataclass(frozen=True)
class Result:
    """What the search leaves for the stages."""

    report: Report
    finding: Finding
    history: History = field(default_factory=dict)
    # Both are None when nothing could be run.
    failure: KnownFailure | None = None
    executor: Executor | None = None
    # When the time budget ends, by `time.monotonic`.
    deadline: float = math.inf

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def is_shown(self) -> bool:
        return bool(self.failure and self.failure.failing)

    def runnable(self) -> tuple[KnownFailure, Executor]:
        assert self.failure
        assert self.executor
        return self.failure, self.executor


class Stage(ABC):
    """It is made once for a command, so a mistake in its settings shows before any run."""

    # What it does, after "while".
    task: ClassVar[str]
    # The keys of the Finding that it fills. A recheck with the same result keeps them.
    fields: ClassVar[tuple[str, ...]]
    # The host's folders that its runs may name, and that no comment may.
    private_folders: Sequence[Path] = ()
    # The user is waiting for it, so it also gets a turn as soon as the first builds have run.
    comes_before_bisecting = False

    def __init__(self, setup: Setup) -> None:
        self.config, self.progress = setup.config, setup.progress

    @abstractmethod
    def is_wanted(self, result: Result) -> object: ...

    @abstractmethod
    def run(self, result: Result) -> Iterator[FindingChanges]:
        """What it has yielded is kept, even if its time then runs out or it meets an error."""

    def is_current(self, finding: Finding) -> bool:
        """Whether a recheck with the same result may keep what it filled in before."""
        return True

    def seconds(self, result: Result) -> float:
        """Its share of the time budget."""
        return result.seconds_left

    def stopped(self, finding: Finding, reason: str) -> Finding:
        return finding.with_notes(f"While {self.task}, {reason}.")


def run_stage(stage: Stage, result: Result) -> Finding:
    """The verdict took minutes and stands without a stage, so no error in one may cost it."""
    finding, own = result.finding, Cancellation()
    if not stage.is_wanted(result):
        return finding
    with suppress(CancelledError), ExitStack() as held:
        if result.executor:
            result = replace(result, executor=held.enter_context(result.executor.stopped_by(own)))
            held.enter_context(time_budget(min(stage.seconds(result), threading.TIMEOUT_MAX), own))
        try:
            for changes in stage.run(result):
                assert changes.keys() <= {*stage.fields}, changes.keys()
                finding = finding.changed(**changes)
        except CancelledError:
            finding = stage.stopped(finding, why_cancelled(result.executor))
        except Exception as error:
            stage.progress.say(f"{stage.task} failed: {error!r}")
            finding = stage.stopped(finding, "the bot met an error, which the log names")
    return finding
