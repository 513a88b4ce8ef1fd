"""The stages that save a triager a step: earlier issues with the same failure, and labels."""

from collections.abc import Sequence

from torch_repro.app.context import Context
from torch_repro.features.stage import Result
from torch_repro.features.triage.earlier_issues import SweptFailure, earlier_issues
from torch_repro.features.triage.labels import suggested_labels
from torch_repro.model.finding import Finding
from torch_repro.model.report import Report, lasting_source
from torch_repro.util.values import digest


def name_earlier_issues(result: Result, context: Context) -> Finding:
    if result.report is None:
        return result.finding
    return with_earlier_issues(result.finding, result.report, context.swept_failures)


def with_earlier_issues(finding: Finding, report: Report, swept: Sequence[SweptFailure]) -> Finding:
    own = finding.changed(source=lasting_source(report.source))
    found = earlier_issues(own, report.created, digest(report.body), swept)
    return finding.changed(earlier_issues=found)


def suggest_labels(result: Result, context: Context) -> Finding:
    labels = suggested_labels(result.finding, context.config.github.suggest)
    return result.finding.changed(suggested_labels=labels)
