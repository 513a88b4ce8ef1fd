"""The stage that saves a triager a step: earlier issues with the same failure, and labels."""

from collections.abc import Iterator, Sequence

from torch_repro.features.stage import Result, Setup, Stage
from torch_repro.features.triage.earlier_issues import SweptFailure, earlier_issues, load_failures
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.model.finding import EarlierIssue, Finding, FindingChanges
from torch_repro.model.report import Report, lasting_source
from torch_repro.util.values import digest


class Triage(Stage):
    task = "looking for earlier issues"
    fields = ("earlier_issues", "suggested_labels")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._swept = load_failures(setup.config.earlier)

    def is_wanted(self, result: Result) -> object:
        return result.is_shown

    def run(self, result: Result) -> Iterator[FindingChanges]:
        yield {"suggested_labels": suggested_labels(result.finding, self.config.github.suggest)}
        yield {"earlier_issues": earlier_than(result.report, result.finding, self._swept)}


def earlier_than(
    report: Report, finding: Finding, swept: Sequence[SweptFailure]
) -> tuple[EarlierIssue, ...]:
    own = finding.changed(source=lasting_source(report.source))
    return earlier_issues(own, report.created, digest(report.body), swept)
