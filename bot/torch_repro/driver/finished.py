"""A finished inquiry, for the work that builds on it."""

import math
from dataclasses import dataclass

from torch_repro.driver.bench import Bench
from torch_repro.finding import Finding
from torch_repro.inquiry.model import Case, History


@dataclass(frozen=True)
class Inquiry:
    case: Case
    history: History
    finding: Finding
    # None when nothing could be run.
    bench: Bench | None = None
    jobs: int = 1
    # When the time budget ends, by `time.monotonic`.
    deadline: float = math.inf
