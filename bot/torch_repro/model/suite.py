"""What `torch-repro test` finds out about a test suite."""

from typing import Literal

from pydantic import Field

from torch_repro.model.finding import Finding, TorchVersion
from torch_repro.util.values import Value


class IssueDraft(Value):
    title: str
    body: str


class Breakage(Value):
    """The tests that one change has broken."""

    # pytest's node ids.
    tests: tuple[str, ...]
    # About the one that stood for them in the search.
    finding: Finding
    searched_test: str = ""
    # For PyTorch's tracker, where it looks like a real regression.
    draft: IssueDraft | None = None


Apart = Literal[
    "not_run_on_bad", "failing_only_on_bad", "failing_on_good", "unsteady", "not_run_on_good"
]


class SetApart(Value):
    """Tests that are not searched, and that share their error or the reason for their skip."""

    kind: Apart
    reason: str
    tests: tuple[str, ...]


class SuiteResult(Value):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    project: str
    good: TorchVersion
    bad: TorchVersion
    python: str | None = None
    # The good side and the bad as they were named, where those are whole environments.
    environments: tuple[str, ...] = ()
    # How many tests pass on both builds.
    passing: int = 0
    # By their first bad build.
    breakages: tuple[Breakage, ...] = ()
    # The tests that are set apart.
    failing_on_good: tuple[str, ...] = ()
    unsteady: tuple[str, ...] = ()
    not_run_on_bad: tuple[str, ...] = ()
    failing_only_on_bad: tuple[str, ...] = ()
    not_run_on_good: tuple[str, ...] = ()
    # The same tests, by their reasons.
    set_apart: tuple[SetApart, ...] = ()
    passing_on_bad: tuple[str, ...] = ()
    # They pass on the good build and fail on the bad one, but were not searched.
    unsearched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    # A signal stopped the command.
    unfinished: bool = False

    @property
    def broken(self) -> tuple[str, ...]:
        """The bad build fails them or has stopped running them, and the good one does not."""
        searched = (test for breakage in self.breakages for test in breakage.tests)
        return (*searched, *self.unsearched, *self.not_run_on_bad, *self.failing_only_on_bad)

    @property
    def is_broken(self) -> bool:
        return bool(self.broken)
