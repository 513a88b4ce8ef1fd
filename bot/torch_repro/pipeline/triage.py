"""The stages that save a triager a step: earlier issues with the same failure, and labels."""

from collections.abc import Sequence

from torch_repro.digests import digest
from torch_repro.finding import Finding
from torch_repro.github.labels import suggested_labels
from torch_repro.inquiry.earlier_issues import SweptFailure, earlier_issues
from torch_repro.pipeline.context import Context
from torch_repro.pipeline.result import Result
from torch_repro.pipeline.sweep_results import lasting_source
from torch_repro.report import Report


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
