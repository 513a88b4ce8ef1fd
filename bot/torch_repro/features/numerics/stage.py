"""The stage that tells what the run against float64 has shown."""

from collections.abc import Iterator

from torch_repro.features.stage import Result, Stage
from torch_repro.model.attempt import ResultErrors
from torch_repro.model.finding import ErrorRow, FindingChanges, Numerics

MOST_ROWS = 3


class ExplainValues(Stage):
    task = "comparing with float64"
    fields = ("numerics", "cause")

    def is_wanted(self, result: Result) -> object:
        return result.is_shown

    def run(self, result: Result) -> Iterator[FindingChanges]:
        failure = result.failure
        assert failure
        found = failure.shown.judgement.explanation
        if found and (found.rows or found.reason or found.is_harmless):
            distinct = {(row.name, row.kind): row for row in reversed(found.rows)}
            rows = [row for row in found.rows if distinct[row.name, row.kind] is row][:MOST_ROWS]
            numerics = Numerics(
                torch=failure.probe().version,
                result=found.result,
                rows=(*map(_shown, rows),),
                reason=found.reason,
            )
            yield {
                "numerics": numerics,
                "cause": "rounding" if found.result == "rounding" else None,
            }


def _shown(row: ResultErrors) -> ErrorRow:
    relative = {name: min(value / (row.size or 1), 1e99) for name, value in row.typical}
    return ErrorRow(name=row.name, dtype=row.dtype, kind=row.kind, worst=row.worst, **relative)
