"""What the search leaves for the stages that follow it."""

import math
from dataclasses import dataclass

from torch_repro.model.case import Case, History
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report
from torch_repro.runner.executor import Executor


@dataclass(frozen=True)
class Result:
    case: Case
    history: History
    finding: Finding
    # None when nothing could be run.
    executor: Executor | None = None
    jobs: int = 1
    # When the time budget ends, by `time.monotonic`.
    deadline: float = math.inf
    report: Report | None = None
