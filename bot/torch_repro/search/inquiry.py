"""A whole inquiry: from the attempts so far to the next step, and to the Finding so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from torch_repro.model.case import Case, History, Step
from torch_repro.model.finding import Finding
from torch_repro.search import planning
from torch_repro.search.concluding import combine, conclude_bug, leading
from torch_repro.search.controls import controls_of, latest_run, with_latest
from torch_repro.search.known_failure import KnownFailure, known_failure
from torch_repro.search.verdicts import Facts


class Subject:
    """What the verdict is about. This one is torch, and a library's extends it."""

    def searched(self, case: Case, history: History) -> Case:
        """The case on this subject's axis."""
        return case

    def side_steps(
        self, case: Case, failure: KnownFailure, history: History
    ) -> Iterator[Step | None]:
        """The runs that follow the search. `failure` is the one that decides the verdict."""
        latest = latest_run(failure, history)
        if latest and latest.wanted:
            yield Step("trying the library's latest release", [latest.wanted])

    def completed(
        self, finding: Finding, case: Case, failure: KnownFailure | None, history: History
    ) -> Finding:
        """With what those runs show."""
        return with_latest(finding, case, latest_run(failure, history) if failure else None)


@dataclass(frozen=True)
class Inquiry:
    # On torch's axis.
    case: Case
    subject: Subject = field(default_factory=Subject)

    def next_step(self, history: History) -> Step | None:
        if step := search_step(self.subject.searched(self.case, history), history):
            return step
        failure = self.failure(history) if self.case.libraries.releases else None
        sides = self.subject.side_steps(self.case, failure, history) if failure else ()
        return next((step for step in sides if step and step.probes), None)

    def finding(self, history: History) -> Finding:
        cases = self.subject.searched(self.case, history).for_each_bug()
        findings = [conclude_bug(case, history) for case in cases]
        lead = leading(findings)
        failure = known_failure(cases[lead], history)
        findings[lead] = self.subject.completed(findings[lead], self.case, failure, history)
        is_open = findings[lead].verdict in ("fixed", "not_reproduced") and self.next_step(history)
        return combine(findings, lead, Facts(self.case, history, is_unfinished=bool(is_open)))

    def failure(self, history: History) -> KnownFailure | None:
        """That of the bug which the Finding is about."""
        cases = self.subject.searched(self.case, history).for_each_bug()
        lead = leading([conclude_bug(one, history) for one in cases]) if cases[1:] else 0
        return known_failure(cases[lead], history)

    def with_hints(self, **hints: Any) -> "Inquiry":
        return replace(self, case=self.case.with_hints(**hints))


def search_step(case: Case, history: History) -> Step | None:
    """Along the case's own axis, and then the control runs of its ranges."""
    if step := planning.next_step(case, history):
        return step
    controls = (one for bug in case.for_each_bug() for one in controls_of(bug, history))
    wanted = [run.wanted for one in controls for run in one.runs if run.wanted]
    return Step("changing one thing at a time", list(dict.fromkeys(wanted))) if wanted else None
